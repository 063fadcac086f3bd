#pragma once

#include <string>
#include <vector>

/// Curves and points over two axes, apart from how they are drawn.
namespace jacana::driver {

struct Series {
  std::string label;
  std::vector<double> x;
  std::vector<double> y;
  bool joined = true;  ///< A line, and not separate points.
};

struct Chart {
  std::string title;
  std::string x_label;
  std::string y_label;
  std::vector<Series> series;
  bool log_x = false;
  bool log_y = false;
};

struct Tick {
  double place;
  std::string label;
};

/// Spans one coordinate of all the series.
class Axis {
 public:
  Axis(const Chart& chart, std::vector<double> Series::* coordinate);

  /// From 0 to 1. Not finite for a value that cannot be shown.
  double place(double value) const;
  /// About this many, at round numbers.
  std::vector<Tick> ticks(int count) const;

 private:
  double scaled(double value) const;

  bool logarithmic_;
  double low_;
  double high_;
};

/// From the top left.
struct Pixel {
  int x;
  int y;

  bool operator==(const Pixel&) const = default;
};
using Stroke = std::vector<Pixel>;

/// A chart on a rectangle of pixels.
struct Frame {
  Frame(const Chart& chart, int width, int height)
      : x(chart, &Series::x), y(chart, &Series::y), width(width), height(height) {}

  int column(double place) const;
  int row(double place) const;
  /// Without the points that would hardly show. A separate point is a stroke of its own.
  std::vector<Stroke> strokes(const Series& series) const;

  Axis x;
  Axis y;
  int width;
  int height;
};

}  // namespace jacana::driver
