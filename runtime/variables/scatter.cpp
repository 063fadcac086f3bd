#include "runtime/variables/scatter.hpp"

#include <fmt/core.h>

#include <unordered_map>
#include <utility>

#include "jacana/elementwise.hpp"
#include "jacana/reduction.hpp"
#include "jacana/transforms.hpp"
#include "runtime/ops/control/host_call.hpp"
#include "runtime/ops/elementwise_rule.hpp"
#include "runtime/ops/gather.hpp"
#include "runtime/ops/views.hpp"
#include "runtime/tensor/checks.hpp"
#include "runtime/trace/lists.hpp"

namespace jacana {
namespace {

using namespace ops;

/// For each update, the one before it with the same index, or -1.
class Predecessors : public ir::Routine {
 public:
  Predecessors(std::int64_t count, std::int64_t extent) : count_(count), extent_(extent) {}

  std::string name() const override { return fmt::format("predecessors among {}", extent_); }

  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const auto* positions = static_cast<const std::int64_t*>(inputs[0]);
    auto* previous = static_cast<std::int64_t*>(outputs[0]);
    std::unordered_map<std::int64_t, std::int64_t> latest;
    for (std::int64_t i = 0; i < count_; ++i) {
      const std::int64_t position = positions[i] < 0 ? positions[i] + extent_ : positions[i];
      previous[i] = std::exchange(latest.try_emplace(position, -1).first->second, i);
    }
  }

 private:
  std::int64_t count_;
  std::int64_t extent_;
};

/// Each update combined with all the earlier ones that have its index. Following the links by doubling takes
/// a logarithmic number of passes, and needs nothing but the elementwise operation, in any dtype.
Tensor with_predecessors(Tensor totals, const Tensor& positions, std::int64_t extent,
                         Tensor (*combine)(const Tensor&, const Tensor&)) {
  const std::int64_t count = positions.size();
  const Tensor links = call_routine("scatter", std::make_shared<Predecessors>(count, extent), {positions},
                                    {type_of(positions)})[0];
  const auto unfinished = [](const Tensors& state) { return any(state[1] >= 0); };
  const auto step = [&](const Tensors& state) {
    const Tensor linked = state[1] >= 0;
    return Tensors{where(linked, combine(gathered(state[0], state[1], 0), state[0]), state[0]),
                   where(linked, gathered(state[1], state[1], 0), state[1])};
  };
  return while_loop(unfinished, step, {std::move(totals), links})[0];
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
  const bool scales = combine == Combine::multiply || combine == Combine::divide;
  const auto operation_on_rows = scales ? multiply : combine == Combine::min ? minimum : maximum;
  // A product of updates may leave a range that the running result would stay in.
  const DType working =
      scales && is_inexact(base.dtype()) ? result_type(base.dtype(), float64) : base.dtype();
  const Tensor totals = with_predecessors(cast(rows, working), positions, base.shape()[0], operation_on_rows);
  const Tensor old_rows = cast(gathered(base, positions, 0), working);
  const Tensor new_rows =
      combine == Combine::divide ? old_rows / totals : operation_on_rows(old_rows, totals);
  return scattered(base, positions, cast(new_rows, base.dtype()), 0, Update::replace);
}

}  // namespace jacana
