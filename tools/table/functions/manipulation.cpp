#include "jacana/manipulation.hpp"

#include "jacana/indexing.hpp"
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

Value unstack_to_tuple(const Tensor& x, const AxisOption& options) {
  const Tensors slices = unstack(x, options);
  return tuple_of(Values(slices.begin(), slices.end()));
}

}  // namespace

Entries manipulation_functions() {
  return {
      {"reshape(x, /, shape, *, copy=None)",
       +[](const Tensor& x, const Shape& shape, bool /*copy*/) { return reshape(x, shape); },
       "The same elements in a new shape. One extent may be -1."},
      {"permute_dims(x, /, axes)", permute_dims, "Reorders the axes."},
      {"transpose(x, /)", transpose, "Reverses the order of the axes."},
      {"matrix_transpose(x, /)", matrix_transpose, "Swaps the last two axes."},
      {"moveaxis(x, source, destination, /)", moveaxis, "Moves axes, keeping the order of the others."},
      {"expand_dims(x, /, axis=0)", expand_dims, "Inserts an axis of extent 1."},
      {"squeeze(x, /, axis=None)", squeeze, "Removes axes of extent 1."},
      {"flip(x, /, axis=None)", flip, "Reverses the elements along axes."},
      {"broadcast_to(x, /, shape)", broadcast_to, "Repeats x to fill a shape."},
      {"broadcast_arrays(*arrays)", broadcast_arrays, "The arrays, each broadcast to their common shape."},
      {"concat(arrays, /, axis=0)", concat, "Joins arrays along an axis that they have."},
      {"stack(arrays, /, axis=0)", stack, "Joins arrays along a new axis."},
      {"unstack(x, /, axis=0)", unstack_to_tuple, "The slices along an axis."},
      {"roll(x, /, shift, axis=None)", roll, "Shifts elements, wrapping round the ends."},
      {"tile(x, repetitions, /)", tile, "Repeats the whole of x along each axis."},
      {"repeat(x, repeats, /, axis=None)", repeat, "Repeats each slice along an axis, or each element."},
      {"pad(x, /, pad_width, mode='constant', *, constant_values=0)", pad_as_numpy,
       "Extends the axes at both ends, as in NumPy."},
      {"take(x, indices, /, axis=None)", take, "The slices at these positions of an axis."},
      {"take_along_axis(x, indices, /, axis=-1)", take_along_axis,
       "Picks by position within each line along an axis."},
      {"scatter_add(x, indices, updates, axis=0)", scatter_add,
       "x with updates added at these positions, duplicates included."},
  };
}

}  // namespace jacana::tools
