#include "tools/driver/plot/svg.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "tools/driver/text/source.hpp"

namespace jacana::driver::svg {
namespace {

constexpr int left = 100;
constexpr int top = 40;
constexpr int bottom = 50;
constexpr int chart_width = 640;
constexpr int legend_width = 130;
/// Coordinates are in parts of a pixel, or curves would look ragged.
constexpr int fineness = 4;
constexpr std::array colours = {"#2b6cb0", "#d9480f", "#2f9e44", "#862e9c", "#b8860b", "#0c8599"};

/// XML has no way to write most control characters, or the last two code points of the basic plane.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : printable(text)) {
    const bool marks = letter == '<' || letter == '>' || letter == '&';
    safe += marks ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
    if (safe.ends_with("\uFFFE") || safe.ends_with("\uFFFF")) safe.back() = '\xBD';
  }
  return safe;
}

std::string label(int x, int y, std::string_view anchor, std::string_view text, std::string_view more = "") {
  if (text.empty()) return "";
  return fmt::format("<text x='{}' y='{}' text-anchor='{}'{}>{}</text>\n", x, y, anchor, more, escaped(text));
}

std::string title_of(std::string_view text, int width) {
  // A long one shrinks to fit between the margins. A bold letter is about two thirds of the size wide.
  const std::int64_t fitting = 3 * (width + (2 * left)) / (2 * (std::ssize(text) + 1));
  return label(width / 2, -14, "middle", text,
               fmt::format(" font-size='{}' font-weight='bold'", std::clamp<std::int64_t>(fitting, 5, 15)));
}

std::string border(int width, int height) {
  return fmt::format("<rect width='{}' height='{}' fill='none' stroke='#444'/>\n", width, height);
}

std::string moved(int x, int y, const std::string& body) {
  return fmt::format("<g transform='translate({} {})'>\n{}</g>\n", x, y, body);
}

std::string document(int width, int height, const std::string& body) {
  return fmt::format(
      "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
      "font-family='sans-serif' font-size='12'>\n<rect width='{0}' height='{1}' fill='white'/>\n{2}</svg>\n",
      width, height, body);
}

/// A stroke of no length shows as a dot.
std::string path_of(const std::vector<Stroke>& strokes, bool joined, std::size_t number) {
  std::string steps;
  for (const Stroke& stroke : strokes) {
    steps += 'M';
    for (const Pixel pixel : stroke) steps += fmt::format("{} {} ", pixel.x, pixel.y);
    if (stroke.size() == 1) steps += "h0.01";
  }
  return fmt::format(
      "<path class='{}' transform='scale({})' fill='none' stroke='{}' stroke-width='{}' "
      "stroke-linecap='round' "
      "stroke-linejoin='round' d='{}'/>\n",
      joined ? "line" : "points", 1.0 / fineness, colours[number % colours.size()],
      (joined ? 2 : 5) * fineness, steps);
}

std::string panel(const Chart& chart, int height) {
  const Frame frame(chart, chart_width * fineness, height * fineness);
  std::string text;
  for (const Tick& tick : frame.x.ticks(7)) {
    const int x = frame.column(tick.place) / fineness;
    text += fmt::format("<path stroke='#e4e4e4' d='M{} 0v{}'/>\n", x, height);
    text += label(x, height + 17, "middle", tick.label);
  }
  for (const Tick& tick : frame.y.ticks(2 + (height / 70))) {
    const int y = frame.row(tick.place) / fineness;
    text += fmt::format("<path stroke='#e4e4e4' d='M0 {}h{}'/>\n", y, chart_width);
    text += label(-7, y + 4, "end", tick.label);
  }
  for (std::size_t i = 0; i < chart.series.size(); ++i) {
    const Series& series = chart.series[i];
    text += path_of(frame.strokes(series), series.joined, i);
    if (series.label.empty()) continue;
    const Stroke sample = series.joined ? Stroke{{0, 0}, {16 * fineness, 0}} : Stroke{{8 * fineness, 0}};
    text += moved(chart_width + 12, 10 + (18 * static_cast<int>(i)),
                  path_of({sample}, series.joined, i) + label(22, 4, "start", series.label));
  }
  return text + border(chart_width, height) + title_of(chart.title, chart_width) +
         label(chart_width / 2, height + 38, "middle", chart.x_label) +
         label(-height / 2, 20 - left, "middle", chart.y_label, " transform='rotate(-90)'");
}

/// From white through blue to near black, so that it survives grey print. Red marks what is not finite.
std::string heat_colour(double value) {
  if (std::isnan(value)) return "#e03131";
  const auto channel = [&](double middle, double last) {
    return std::lround(value < 0.5 ? std::lerp(255.0, middle, 2 * value)
                                   : std::lerp(middle, last, (2 * value) - 1));
  };
  return fmt::format("#{:02x}{:02x}{:02x}", channel(70, 10), channel(150, 25), channel(205, 80));
}

/// In units of cells. Neighbours of one colour share a rectangle, and white ones need none.
std::string cells_of(const Grid& grid) {
  std::string text;
  for (std::int64_t row = 0; row < grid.size.height; ++row) {
    for (std::int64_t start = 0, end = 1; start < grid.size.width; start = end++) {
      while (end < grid.size.width && grid.at(row, end) == grid.at(row, start)) ++end;
      if (grid.at(row, start) == 0) continue;
      text += fmt::format("<rect x='{}' y='{}' width='{}' height='1' fill='{}'/>\n", start, row, end - start,
                          heat_colour(grid.at(row, start)));
    }
  }
  return text;
}

std::string colour_bar(const Grid& grid, int height) {
  return fmt::format(
             "<linearGradient id='heat' x2='0' y2='1'><stop stop-color='{}'/><stop offset='0.5' "
             "stop-color='{}'/>"
             "<stop offset='1' stop-color='{}'/></linearGradient>\n"
             "<rect width='16' height='{}' fill='url(#heat)' stroke='#444'/>\n",
             heat_colour(1), heat_colour(0.5), heat_colour(0), height) +
         label(22, 9, "start", grid.high) + label(22, height, "start", grid.low);
}

}  // namespace

void check_path(std::string_view operation, const std::string& path) {
  if (path.ends_with(".svg") || path.ends_with(".SVG")) return;
  throw ValueError(fmt::format("{}: '{}' would be an SVG file. End its name in .svg.", operation, path));
}

std::string draw(const std::vector<Chart>& charts) {
  std::string body;
  int y = top;
  for (const Chart& chart : charts) {
    const int height = body.empty() ? 360 : 140;
    body += moved(left, y, panel(chart, height));
    y += height + bottom;
  }
  return document(left + chart_width + legend_width, y, body);
}

std::string draw(const Grid& grid, const std::string& title) {
  constexpr int longest = 512;
  const std::int64_t most = std::max(grid.matrix[0], grid.matrix[1]);
  // Cells are square, unless that would leave a sliver.
  const auto side = [&](std::int64_t extent) {
    return std::max(static_cast<int>(longest * extent / most), longest / 4);
  };
  const int height = side(grid.matrix[0]);
  const int width = side(grid.matrix[1]);
  std::string body = fmt::format(
      "<svg width='{}' height='{}' viewBox='0 0 {} {}' preserveAspectRatio='none' "
      "shape-rendering='crispEdges'>\n"
      "{}</svg>\n",
      width, height, grid.size.width, grid.size.height, cells_of(grid));
  body +=
      border(width, height) + title_of(title, width) + label(width / 2, height + 22, "middle", grid.caption);
  if (!grid.low.empty()) body += moved(width + 16, 0, colour_bar(grid, height));
  return document(left + width + legend_width, top + height + bottom, moved(left, top, body));
}

}  // namespace jacana::driver::svg
