#include "tools/driver/plot/functions.hpp"

#include <fmt/core.h>

#include <numeric>

#include "jacana/manipulation.hpp"
#include "jacana/text_file.hpp"
#include "tools/driver/plot/svg.hpp"
#include "tools/driver/plot/terminal.hpp"
#include "tools/driver/text/display.hpp"
#include "tools/table/class.hpp"

namespace jacana::driver {
namespace {

using tools::Value;

struct Output {
  std::optional<std::string> file;
  std::string title;
};

struct AxisOptions {
  std::string x_label;
  std::string y_label;
  bool log_x = false;
  bool log_y = false;
};

Tensor real_tensor(const Value& value, std::string_view operation, std::string_view name) {
  auto tensor = tools::read_as<Tensor>(value, operation, name);
  if (!is_complex(tensor.dtype())) return tensor;
  throw TypeError(fmt::format("{}: {} is complex. Draw its abs, real or imag.", operation, name));
}

std::vector<double> vector_of(const Tensor& tensor, std::string_view name) {
  if (tensor.ndim() == 1) return tensor.to_vector<double>();
  throw ShapeError(
      fmt::format("plot: {} has the shape {}, but must be a vector.", name, to_string(tensor.shape())));
}

/// A vector, the columns of a matrix, or a dict of vectors.
std::vector<Series> series_in(const Value& y) {
  constexpr std::int64_t most_columns = 100;
  std::vector<Series> series;
  if (const tools::ContainerPtr dict = y.open(); dict && dict->is_dict()) {
    for (std::size_t i = 0; i < dict->items.size(); ++i) {
      const std::string label = display(dict->keys[i]);
      series.push_back({.label = label, .y = vector_of(real_tensor(dict->items[i], "plot", label), label)});
    }
    return series;
  }
  const Tensor values = real_tensor(y, "plot", "y");
  if (values.ndim() != 2) return {{.y = vector_of(values, "y")}};
  if (values.shape()[1] > most_columns) {
    throw ShapeError(
        fmt::format("plot: y has {} columns, and the limit is {} curves. Transpose it, or use heatmap.",
                    values.shape()[1], most_columns));
  }
  const Tensor columns = matrix_transpose(values);
  for (std::int64_t i = 0; i < columns.shape()[0]; ++i)
    series.push_back({.label = std::to_string(i), .y = vector_of(columns[i], "y")});
  return series;
}

void plot(const Value& first, const Value& second, bool points, const Output& output,
          const AxisOptions& axes) {
  if (output.file) svg::check_path("plot", *output.file);
  Chart chart{output.title, axes.x_label, axes.y_label, series_in(second.is_none() ? first : second),
              axes.log_x,   axes.log_y};
  for (Series& series : chart.series) {
    series.joined = !points;
    if (second.is_none()) {
      series.x.resize(series.y.size());
      std::iota(series.x.begin(), series.x.end(), 0);
    } else {
      series.x = vector_of(real_tensor(first, "plot", "x"), "x");
    }
    if (series.x.size() == series.y.size()) continue;
    throw ShapeError(
        fmt::format("plot: x has {} values, but y has {}. Give a y, or a row of them, for each x.",
                    series.x.size(), series.y.size()));
  }
  if (output.file) return write_text_file(*output.file, svg::draw({chart}));
  print_line(terminal::draw(chart));
}

void check_matrix(std::string_view operation, const Shape& shape, const Output& output) {
  if (output.file) svg::check_path(operation, *output.file);
  if (shape.size() == 2 && element_count(shape) > 0) return;
  throw ShapeError(
      fmt::format("{}: the shape is {}, but it draws a matrix with entries. Index or reshape it.", operation,
                  to_string(shape)));
}

void show(const Grid& grid, const Output& output) {
  if (output.file) return write_text_file(*output.file, svg::draw(grid, output.title));
  print_line(terminal::draw(grid, output.title));
}

void heatmap(const Value& value, const Output& output) {
  const auto* sparse = tools::held_by<SparseMatrix>(value);
  const Tensor matrix = real_tensor(sparse ? sparse->todense() : value, "heatmap", "matrix");
  check_matrix("heatmap", matrix.shape(), output);
  show(heat_grid(matrix, output.file ? svg::heat_size : terminal::heat_size()), output);
}

void spy(const Value& value, const Output& output) {
  const auto draw = [&](const auto& matrix) {
    check_matrix("spy", matrix.shape(), output);
    show(pattern_grid(matrix, output.file ? svg::pattern_size : terminal::pattern_size()), output);
  };
  if (const auto* sparse = tools::held_by<SparseMatrix>(value)) return draw(*sparse);
  draw(tools::read_as<Tensor>(value, "spy", "matrix"));
}

}  // namespace

tools::Entries plot_functions() {
  return {
      {"plot(x, y=None, *, points=False, file=None, title='', xlabel='', ylabel='', logx=False, logy=False)",
       plot,
       "Draws y over x, in the terminal or to an .svg file. y is a vector, a matrix of columns, or a dict."},
      {"heatmap(matrix, /, *, file=None, title='')", heatmap,
       "Draws a matrix in shades, in the terminal or to an .svg file."},
      {"spy(matrix, /, *, file=None, title='')", spy,
       "Draws where a dense or sparse matrix has entries, in the terminal or to an .svg file."},
  };
}

}  // namespace jacana::driver
