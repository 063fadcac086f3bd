#include "runtime/variables/scatter.hpp"

#include <fmt/core.h>

#include <numeric>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/transforms.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/host_call.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana {
namespace {

using namespace ops;

/// The stable order of positions in [0, extent), by a radix sort. It is many times quicker than `argsort`.
class Order : public ir::Routine {
 public:
  Order(std::size_t count, std::int64_t extent) : count_(count), extent_(extent) {}

  std::string name() const override { return fmt::format("order of positions below {}", extent_); }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const auto* positions = static_cast<const std::int64_t*>(inputs[0]);
    const std::span order(static_cast<std::int64_t*>(outputs[0]), count_);
    std::iota(order.begin(), order.end(), 0);
    constexpr int bits = 11;
    for (int shift = 0; shift < 63 && ((extent_ - 1) >> shift) > 0; shift += bits) {
      const auto digit = [&](std::int64_t i) { return (positions[i] >> shift) & ((1 << bits) - 1); };
      const std::vector before(order.begin(), order.end());
      std::vector<std::size_t> next((1 << bits) + 1);
      for (std::int64_t i = 0; i < std::ssize(order); ++i) ++next[digit(i) + 1];
      std::partial_sum(next.begin(), next.end(), next.begin());
      for (const std::int64_t i : before) order[next[digit(i)]++] = i;
    }
  }

 private:
  std::size_t count_;
  std::int64_t extent_;
};

/// `base` after each row has been combined, one at a time, into the slice at its position. Combining the
/// duplicates with each other first would round differently, and could overflow where the slice does not.
Tensor combined_in_order(const Tensor& base, const Tensor& positions, const Tensor& rows,
                         Tensor (*combine)(const Tensor&, const Tensor&)) {
  const std::int64_t count = positions.size();
  const Tensor from_start = where(positions < 0, positions + base.shape()[0], positions);
  // The sort is stable, so each slice's updates form a run, in their order.
  const Tensor order = call_routine("scatter", std::make_shared<Order>(count, base.shape()[0]), {from_start},
                                    {type_of(from_start)})[0];
  const Tensor sorted = gathered(from_start, order, 0);
  const Tensor previous = concat({full_like(slice(sorted, 0, 0, 1), -1), slice(sorted, 0, 0, count - 1)});
  const DType working = working_dtype(base.dtype());
  const Tensor old_rows = cast(gathered(base, sorted, 0), working);
  const auto step = [&](const Tensors& carry, const Tensors& x) {
    const Tensor next = combine(where(x[0], x[1], carry[0]), x[2]);
    return ScanResult{{next}, {next}};
  };
  const Tensor running =
      scan(step, {old_rows[0]}, {sorted != previous, old_rows, cast(gathered(rows, order, 0), working)})
          .ys[0];
  return scattered(base, sorted, cast(running, base.dtype()), 0, Update::replace);
}

}  // namespace

Tensor rows_for(std::string_view operation, const Tensor& base, const Tensor& indices,
                const Tensor& updates) {
  check_rank_at_least(operation, base, 1);
  const Shape slice = trace::tail(base.shape(), 1);
  const Shape given = trace::joined(indices.shape(), slice);
  check_broadcasts(operation, updates.shape(), given);
  return reshaped(broadcast(stop_gradient(updates), given), trace::joined(Shape{indices.size()}, slice));
}

Tensor scatter_rows(std::string_view operation, const Tensor& base, const Tensor& indices,
                    const Tensor& updates, Combine combine) {
  const Tensor rows = rows_for(operation, base, indices, updates);
  const Tensor positions = reshaped(checked_positions(operation, indices, base.shape()[0]),
                                    trace::joined(Shape{indices.size()}, Shape(base.ndim() - 1, 1)));
  if (combine == Combine::replace) return scattered(base, positions, rows, 0, Update::replace);

  promote(operation, combine == Combine::min || combine == Combine::max ? Domain::ordered : Domain::numeric,
          {base});
  if (combine == Combine::add) return scattered(base, positions, rows, 0, Update::add);
  if (combine == Combine::subtract) return scattered(base, positions, -rows, 0, Update::add);
  if (combine == Combine::divide && !is_inexact(base.dtype())) {
    throw TypeError(fmt::format("{}: a quotient does not fit in {}. Use a float Variable.", operation,
                                to_string(base.dtype())));
  }
  if (indices.size() == 0) return base;
  if (combine == Combine::multiply) return combined_in_order(base, positions, rows, multiply);
  if (combine == Combine::divide) return combined_in_order(base, positions, rows, divide);
  return combined_in_order(base, positions, rows, combine == Combine::min ? minimum : maximum);
}

}  // namespace jacana
