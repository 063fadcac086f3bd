// Operations whose result's shape depends on values.
#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/reduction.hpp"
#include "jacana/sorting.hpp"
#include "jit/base/memory.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;

/// Complex numbers go by their real parts, and then by their imaginary ones.
Tensor grouping_order(const Tensor& flat) {
  if (!is_complex(flat.dtype())) return argsort(flat);
  const Tensor by_imag = argsort(imag(flat));
  return gathered(by_imag, argsort(gathered(real(flat), by_imag, 0)), 0);
}

Tensor repeated_evenly(const Tensor& x, std::int64_t count, int axis) {
  Shape copies = x.shape();
  copies.insert(copies.begin() + axis + 1, count);
  const Tensor repeated = broadcast(expand_dims(x, {axis + 1}), copies);
  Shape shape = x.shape();
  shape[axis] *= count;
  return reshaped(repeated, shape);
}

}  // namespace

Tensors nonzero(const Tensor& x) {
  check_rank_at_least("nonzero", x, 1);
  Tensor rest = true_positions("nonzero", astype(x, bool_));
  Tensors positions(x.ndim());
  for (int axis = x.ndim() - 1; axis > 0; --axis) {
    positions[axis] = rest % x.shape()[axis];
    rest = floor_divide(rest, x.shape()[axis]);
  }
  positions[0] = rest;
  return positions;
}

Unique unique_all(const Tensor& x) {
  check_not_traced("unique", x);
  const std::int64_t size = x.size();
  const Tensor flat = reshaped(asarray(x), {size});
  const Tensor order = grouping_order(flat);
  eval(order);
  const Tensor sorted = gathered(flat, order, 0);
  const Tensor is_first = (sorted != roll(sorted, {1})) | (iota(size) == 0);
  const Tensor starts = true_positions("unique", is_first);
  const Tensor ends = slice(concat({starts, unplaced(full({1}, size))}), 0, 1, starts.size());
  const Tensor inverse =
      scattered(zeros_like(order), order, cumulative_sum(is_first) - 1, 0, Update::replace);
  return {gathered(sorted, starts, 0), gathered(order, starts, 0), reshaped(inverse, x.shape()),
          ends - starts};
}

Tensor unique_values(const Tensor& x) { return unique_all(x).values; }

Tensor repeat(const Tensor& x, const Tensor& repeats, const OptionalAxis& options) {
  const Tensor source = options.axis ? x : reshaped(x, {x.size()});
  const int axis = checked_axis("repeat", options.axis.value_or(0), source.ndim());
  if (!is_integer(repeats.dtype())) {
    throw TypeError(fmt::format("repeat: repeats is {}, but must be integers.", to_string(repeats.dtype())));
  }
  check_broadcasts("repeat", repeats.shape(), {source.shape()[axis]});
  check_not_traced("repeat", repeats);
  const std::vector<std::int64_t> counts = repeats.to_vector<std::int64_t>();
  std::int64_t total = 0;
  for (const std::int64_t count : counts) {
    if (count < 0) throw ValueError(fmt::format("repeat: a count is {}, but cannot be negative.", count));
    check_type("repeat", {bool_, {count}});
    total += count;
    check_type("repeat", {int64, {total}});
  }
  if (counts.size() == 1) return repeated_evenly(source, counts[0], axis);
  const std::shared_ptr<void> memory = base::allocate(total * itemsize(int64));
  auto* next = static_cast<std::int64_t*>(memory.get());
  for (std::int64_t i = 0; i < std::ssize(counts); ++i) next = std::fill_n(next, counts[i], i);
  Shape line(source.ndim(), 1);
  line[axis] = total;
  return gathered(source, unplaced(share_memory(memory.get(), line, int64, memory)), axis);
}

}  // namespace jacana
