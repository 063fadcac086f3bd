#include "tools/driver/plot/terminal.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>

#include "tools/driver/text/source.hpp"

namespace jacana::driver::terminal {
namespace {

constexpr int dots_across = 2;
constexpr int dots_down = 4;
constexpr int chart_lines = 16;
constexpr std::int64_t grid_lines = 32;
constexpr std::array shades = {" ", "\u2591", "\u2592", "\u2593", "\u2588"};

int screen_width() {
  winsize size{};
  const bool known = ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0;
  return known ? std::clamp<int>(size.ws_col, 40, 120) : 80;
}

bool has_colours() {
  const char* kind = std::getenv("TERM");
  return isatty(STDOUT_FILENO) == 1 && !std::getenv("NO_COLOR") && kind && std::string_view(kind) != "dumb";
}

/// In the colour of a series.
std::string painted(const std::string& text, std::size_t series) {
  static const bool enabled = has_colours();
  constexpr std::array codes = {34, 31, 32, 35, 33, 36};
  return enabled ? fmt::format("\x1b[{}m{}\x1b[0m", codes[series % codes.size()], text) : text;
}

class Dots {
 public:
  Dots(int width, int height)
      : columns_((width + dots_across - 1) / dots_across),
        lines_((height + dots_down - 1) / dots_down),
        cells_(static_cast<std::size_t>(columns_) * lines_) {}

  int columns() const { return columns_; }
  int lines() const { return lines_; }

  void set(Pixel at, std::size_t series) {
    // Unicode numbers the six older dots by column, and then the bottom two.
    constexpr std::array<std::array<int, dots_across>, dots_down> bits = {{{0, 3}, {1, 4}, {2, 5}, {6, 7}}};
    Cell& cell = cells_[(at.y / dots_down * columns_) + (at.x / dots_across)];
    cell.dots |= 1 << bits[at.y % dots_down][at.x % dots_across];
    cell.series = series;
  }

  void join(Pixel from, Pixel to, std::size_t series) {
    const int steps = std::max({std::abs(to.x - from.x), std::abs(to.y - from.y), 1});
    for (int step = 0; step <= steps; ++step) {
      const auto between = [&](int a, int b) {
        return ((a * (steps - step)) + (b * step) + (steps / 2)) / steps;
      };
      set({between(from.x, to.x), between(from.y, to.y)}, series);
    }
  }

  std::string line(int number) const {
    std::string text;
    for (int column = 0; column < columns_; ++column) {
      const auto [dots, series] = cells_[(number * columns_) + column];
      const std::string letter = {'\xE2', static_cast<char>(0xA0 + (dots / 64)),
                                  static_cast<char>(0x80 + (dots % 64))};
      text += dots == 0 ? " " : painted(letter, series);
    }
    return text;
  }

 private:
  struct Cell {
    int dots = 0;
    std::size_t series = 0;
  };

  int columns_;
  int lines_;
  std::vector<Cell> cells_;
};

std::string repeated(std::string_view piece, std::int64_t count) {
  std::string text;
  for (std::int64_t i = 0; i < count; ++i) text += piece;
  return text;
}

std::string heading(const std::string& text) { return text.empty() ? "" : printable(text) + "\n"; }

/// The rule under a chart, and the numbers under that.
std::string x_axis(const Frame& frame, int margin) {
  const int columns = frame.width / dots_across;
  std::vector<std::string_view> rule(columns, "\u2500");
  std::string labels;
  for (const Tick& tick : frame.x.ticks(columns / 10)) {
    const int column = frame.column(tick.place) / dots_across;
    const std::ptrdiff_t start = margin + 2 + column - (std::ssize(tick.label) / 2);
    if (start <= std::ssize(labels)) continue;
    rule[column] = "\u252C";
    labels.resize(start, ' ');
    labels += tick.label;
  }
  std::string text = std::string(margin + 1, ' ') + "\u2514";
  for (const std::string_view piece : rule) text += piece;
  return text + "\n" + labels;
}

std::string boxed(const std::vector<std::string>& lines, std::int64_t width) {
  std::string text = "\u250C" + repeated("\u2500", width) + "\u2510\n";
  for (const std::string& line : lines) text += "\u2502" + line + "\u2502\n";
  return text + "\u2514" + repeated("\u2500", width) + "\u2518\n";
}

/// Two characters make a cell about square.
std::string shaded(const Grid& grid) {
  const auto levels = static_cast<double>(shades.size() - 1);
  std::vector<std::string> lines(grid.size.height);
  for (std::size_t cell = 0; cell < grid.cells.size(); ++cell) {
    const double value = grid.cells[cell];
    lines[cell / grid.size.width] +=
        repeated(std::isnan(value) ? "?" : shades[std::lround(value * levels)], 2);
  }
  std::string text = boxed(lines, 2 * grid.size.width) + grid.caption;
  if (grid.low.empty()) return text;
  text += "   " + grid.low + " [";
  for (const char* shade : shades) text += shade;
  return text + "] " + grid.high;
}

std::string dotted(const Grid& grid) {
  Dots dots(static_cast<int>(grid.size.width), static_cast<int>(grid.size.height));
  for (int row = 0; row < grid.size.height; ++row) {
    for (int column = 0; column < grid.size.width; ++column) {
      if (grid.at(row, column) > 0) dots.set({column, row}, 0);
    }
  }
  std::vector<std::string> lines(dots.lines());
  for (int line = 0; line < dots.lines(); ++line) lines[line] = dots.line(line);
  return boxed(lines, dots.columns()) + grid.caption;
}

}  // namespace

std::string draw(const Chart& chart) {
  Frame frame(chart, 0, chart_lines * dots_down);
  std::array<std::string, chart_lines> labels;
  for (const Tick& tick : frame.y.ticks(5)) labels[frame.row(tick.place) / dots_down] = tick.label;
  const int margin = static_cast<int>(std::ranges::max(labels, {}, &std::string::size).size());
  frame.width = (screen_width() - margin - 8) * dots_across;

  Dots dots(frame.width, frame.height);
  std::string legend;
  for (std::size_t i = 0; i < chart.series.size(); ++i) {
    const Series& series = chart.series[i];
    for (const Stroke& stroke : frame.strokes(series)) {
      for (std::size_t k = 0; k < stroke.size(); ++k) dots.join(stroke[k > 0 ? k - 1 : 0], stroke[k], i);
    }
    if (!series.label.empty())
      legend += "   " + painted(series.joined ? "\u2812\u2812 " : "\u2802 ", i) + printable(series.label);
  }
  std::string text = heading(chart.title) + heading(chart.y_label);
  for (int line = 0; line < chart_lines; ++line) {
    text += fmt::format("{:>{}} {}{}", labels[line], margin, labels[line].empty() ? "\u2502" : "\u2524",
                        dots.line(line));
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
  }
  text += x_axis(frame, margin);
  if (!chart.x_label.empty()) text += fmt::format("\n{:{}}{}", "", margin + 2, printable(chart.x_label));
  return legend.empty() ? text : text + "\n" + legend;
}

GridSize heat_size() { return {grid_lines, (screen_width() - 2) / 2}; }

GridSize pattern_size() {
  return {grid_lines * dots_down, std::min<std::int64_t>(screen_width() - 2, 64) * dots_across};
}

std::string draw(const Grid& grid, const std::string& title) {
  const bool small = grid.size.height <= heat_size().height && grid.size.width <= heat_size().width;
  return heading(title) + (small ? shaded(grid) : dotted(grid));
}

}  // namespace jacana::driver::terminal
