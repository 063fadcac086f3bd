#include "jacana/manipulation.hpp"

#include <numeric>

#include "jacana/everyday.hpp"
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

Tensor transpose_to(const Tensor& x, const std::optional<std::vector<int>>& axes) {
  return axes ? permute_dims(x, *axes) : transpose(x);
}

Value split_as_numpy(const Tensor& x, const Argument& where, const AxisOption& options) {
  const Tensor given = array_of(where, {});
  if (given.ndim() > 1 || (!is_integer(given.dtype()) && given.size() > 0))
    where.reject("a count or a list of positions");
  return given.ndim() == 0 ? split(x, given.item<std::int64_t>(), options)
                           : split_at(x, given.to_vector<std::int64_t>(), options);
}

Blocks blocks_in(const Value& value, int depth) {
  const ContainerPtr list = value.open();
  if (!list) return read_as<Tensor>(value, "block", "each block");
  if (list->kind != Container::Kind::list)
    Argument{&value, "block", "arrays"}.reject("nested lists of blocks");
  std::vector<Blocks> parts;
  for (const Value& item : list->items) parts.push_back(blocks_in(item, checked_nesting(depth + 1)));
  return Blocks(std::move(parts));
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
      {"transpose(x, /, axes=None)", transpose_to, "The axes in this order, by default reversed."},
      {"split(x, /, indices_or_sections, axis=0)", split_as_numpy,
       "A list of so many equal pieces, or of the pieces between these positions."},
      {"block(arrays)", +[](const Value& arrays) { return block(blocks_in(arrays, 0)); },
       "One tensor from nested lists of blocks. The innermost lists run along the last axis."},
      {"broadcast_shapes(*shapes)", broadcast_all, "The shape that these shapes broadcast to."},
      {"pad(x, /, pad_width, mode='constant', *, constant_values=0)", pad_as_numpy,
       "Extends the axes at both ends, as in NumPy."},
  };
}

}  // namespace jacana::tools
