#include "jacana/manipulation.hpp"

#include <numeric>

#include "tools/table/entry.hpp"

namespace jacana::tools {
namespace {

/// NumPy's forms: n, (before, after), or one of those for each axis.
Tensor pad_as_numpy(const Tensor& x, const Value& pad_width, const PadOptions& options) {
  const Argument argument{&pad_width, "pad", "pad_width"};
  Values rows = argument.items();
  if (!rows.empty() && !rows.front().open()) rows = {pad_width};
  std::vector<std::pair<std::int64_t, std::int64_t>> widths;
  for (const Value& row : rows) {
    Shape sides;
    read(argument.part(row), sides);
    if (sides.empty() || sides.size() > 2)
      argument.reject("n, (before, after), or one such pair for each axis");
    widths.emplace_back(sides.front(), sides.back());
  }
  return pad(x, widths, options);
}

Shape broadcast_all(const std::vector<Shape>& shapes) {
  return std::accumulate(shapes.begin(), shapes.end(), Shape{}, broadcast_shapes);
}

}  // namespace

Entries manipulation_functions() {
  return {
      {"reshape(x, /, shape, *, copy=None)",
       +[](const Tensor& x, const Shape& shape, bool /*copy*/) { return reshape(x, shape); },
       "The same elements in a new shape. One extent may be -1."},
      {"broadcast_shapes(*shapes)", broadcast_all, "The shape that these shapes broadcast to."},
      {"pad(x, /, pad_width, mode='constant', *, constant_values=0)", pad_as_numpy,
       "Extends the axes at both ends, as in NumPy."},
  };
}

}  // namespace jacana::tools
