#include "tools/driver/plot/chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "jacana/error.hpp"

namespace jacana::driver {
namespace {

/// 1, 2 or 5 times a power of ten.
double round_step(double least) {
  const double power = std::pow(10, std::floor(std::log10(least)));
  for (const double factor : {1, 2, 5}) {
    if (factor * power >= least) return factor * power;
  }
  return 10 * power;
}

/// Within one column of pixels, a line shows only where it enters, how far it reaches and where it leaves.
void extend(Stroke& stroke, Pixel next) {
  constexpr std::ptrdiff_t kept = 4;
  if (!stroke.empty() && stroke.back() == next) return;
  if (std::ssize(stroke) < kept ||
      !std::all_of(stroke.end() - kept, stroke.end(), [&](Pixel pixel) { return pixel.x == next.x; })) {
    stroke.push_back(next);
    return;
  }
  const auto inner = stroke.end() - (kept - 1);
  const auto [top, bottom] = std::minmax({inner[0].y, inner[1].y, inner[2].y});
  std::ranges::copy(Stroke{{next.x, top}, {next.x, bottom}, next}, inner);
}

}  // namespace

Axis::Axis(const Chart& chart, std::vector<double> Series::* coordinate)
    : logarithmic_(coordinate == &Series::x ? chart.log_x : chart.log_y),
      low_(std::numeric_limits<double>::infinity()),
      high_(-low_) {
  for (const Series& series : chart.series) {
    for (const double value : series.*coordinate) {
      const double at = scaled(value);
      if (!std::isfinite(at)) continue;
      low_ = std::min(low_, at);
      high_ = std::max(high_, at);
    }
  }
  if (low_ > high_) {
    throw ValueError(fmt::format("plot: no {} is finite{}, so there is nothing to draw.",
                                 coordinate == &Series::x ? "x" : "y", logarithmic_ ? " and positive" : ""));
  }
  // A span that is lost in rounding would have no ticks.
  const double size = std::max(std::abs(low_), std::abs(high_));
  constexpr double tiny = 1e-300;
  const bool flat = high_ - low_ <= std::max(1e-13 * size, tiny);
  const double margin = flat ? (size > tiny ? size / 10 : 1) : (0.02 * high_) - (0.02 * low_);
  low_ = std::max(low_ - margin, std::numeric_limits<double>::lowest());
  high_ = std::min(high_ + margin, std::numeric_limits<double>::max());
}

double Axis::scaled(double value) const { return logarithmic_ ? std::log10(value) : value; }

// In halves, whose difference cannot overflow.
double Axis::place(double value) const {
  return ((scaled(value) / 2) - (low_ / 2)) / ((high_ / 2) - (low_ / 2));
}

std::vector<Tick> Axis::ticks(int count) const {
  double step = round_step((high_ / (count + 1)) - (low_ / (count + 1)));
  if (logarithmic_ && high_ - low_ >= 2) step = std::max(step, 1.0);
  const double size = logarithmic_ ? 10 : std::max(std::abs(low_), std::abs(high_));
  const int digits = std::max(static_cast<int>(std::log10(size / step)) + 2, logarithmic_ ? 3 : 5);
  std::vector<Tick> ticks;
  for (auto multiple = std::llround(std::ceil(low_ / step)); static_cast<double>(multiple) * step <= high_;
       ++multiple) {
    const double at = static_cast<double>(multiple) * step;
    const double value = logarithmic_ ? std::pow(10, at) : at;
    if (std::isfinite(place(value))) ticks.push_back({place(value), fmt::format("{:.{}g}", value, digits)});
  }
  return ticks;
}

int Frame::column(double place) const {
  return static_cast<int>(std::lround(std::clamp(place, 0.0, 1.0) * (width - 1)));
}

int Frame::row(double place) const {
  return static_cast<int>(std::lround(std::clamp(1 - place, 0.0, 1.0) * (height - 1)));
}

std::vector<Stroke> Frame::strokes(const Series& series) const {
  std::vector<Stroke> strokes;
  std::vector<bool> marked(static_cast<std::size_t>(width) * height);
  // On a fine frame, dots that are a few pixels apart cover each other.
  const int grain = 1 + (width / 400);
  bool continues = false;
  for (std::size_t i = 0; i < series.x.size(); ++i) {
    const double across = x.place(series.x[i]);
    const double up = y.place(series.y[i]);
    if (!std::isfinite(across + up)) {
      continues = false;
      continue;
    }
    const Pixel pixel{column(across), row(up)};
    const int number = (pixel.y / grain * width) + (pixel.x / grain);
    if (continues) {
      extend(strokes.back(), pixel);
    } else if (series.joined || !marked[number]) {
      strokes.push_back({pixel});
      marked[number] = true;
    }
    continues = series.joined;
  }
  return strokes;
}

}  // namespace jacana::driver
