#include "runtime/autodiff/rows.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jacana/elementwise.hpp"
#include "jacana/transforms.hpp"
#include "jit/exec/settings.hpp"
#include "runtime/distribute/rows.hpp"
#include "runtime/ops/elementwise_rule.hpp"
#include "runtime/ops/views.hpp"
#include "runtime/trace/batching.hpp"

namespace jacana::autodiff {
namespace {

using namespace ops;
using namespace trace;

/// The most bytes of intermediates that are live at once if nothing fuses.
double peak_bytes(const Program& program) {
  std::unordered_map<TensorId, const Equation*> last_use;
  for (const Equation& equation : program.equations) {
    for (const Tensor& input : equation.inputs) {
      if (const auto entry = last_use.find(id_of(input)); entry != last_use.end()) entry->second = &equation;
    }
    for (const Tensor& output : equation.outputs) last_use.emplace(id_of(output), &equation);
  }
  for (const Tensor& output : program.outputs) last_use.erase(id_of(output));

  double live = 0;
  double peak = 0;
  for (const Equation& equation : program.equations) {
    for (const Tensor& output : equation.outputs) {
      if (last_use.contains(id_of(output))) live += static_cast<double>(type_of(output).bytes());
    }
    peak = std::max(peak, live);
    for (const Tensor& tensor : joined(equation.inputs, equation.outputs)) {
      const auto entry = last_use.find(id_of(tensor));
      if (entry == last_use.end() || entry->second != &equation) continue;
      live -= static_cast<double>(type_of(tensor).bytes());
      last_use.erase(entry);
    }
  }
  return peak;
}

void check_batchable(const Program& row, std::string_view operation) {
  const Equation* found =
      find_equation(row, [](const Equation& equation) { return !equation.primitive->batchable(); });
  if (found == nullptr) return;
  throw ValueError(fmt::format(R"({}: {} cannot be batched. Use vectorize="auto" to loop over just that.)",
                               operation, found->primitive->name()));
}

std::int64_t rows_at_once(const Program& row, std::int64_t count, const JacobianPlan& plan) {
  if (plan.vectorize == Vectorize::off) return 1;
  const std::int64_t asked = std::min(count, plan.chunk_size.value_or(count));
  if (plan.vectorize == Vectorize::on) return asked;
  const double row_bytes = std::max(1.0, peak_bytes(row) * Trace::ambient_repeats());
  const double fitting = static_cast<double>(exec::memory_limit()) / row_bytes;
  return static_cast<std::int64_t>(std::clamp(fitting, 1.0, static_cast<double>(asked)));
}

Tensors in_a_loop(const std::function<Tensors(const Tensor&)>& step, const Tensor& indices) {
  const auto as_step = [&](const Tensors& /*carry*/, const Tensors& slices) {
    return ScanResult{{}, step(slices[0])};
  };
  return scan(as_step, {}, {indices}).ys;
}

Tensors all_rows(const Program& row, std::int64_t first, std::int64_t count, const JacobianPlan& plan) {
  const auto numbers = [&](std::int64_t length) {
    return slice(iota(first + length, row.inputs[0].dtype()), 0, first, length);
  };
  const auto batched = [&](const Tensor& indices) {
    return with_batch_axis(replay_batched(row, {{indices}}, indices.size()), indices.size());
  };
  const std::int64_t most = distribute::agreed_chunk(row, rows_at_once(row, count, plan));
  if (most == count && plan.vectorize != Vectorize::off) return batched(numbers(count));
  if (most == 1) return in_a_loop([&](const Tensor& index) { return replay(row, {index}); }, numbers(count));

  // All chunks have one size, so that one compiled body serves them. The last may run past the end.
  const std::int64_t chunks = (count + most - 1) / most;
  const std::int64_t chunk = (count + chunks - 1) / chunks;
  Tensors results = in_a_loop(batched, reshaped(numbers(chunks * chunk), {chunks, chunk}));
  for (Tensor& result : results) {
    result = slice(reshaped(result, prepended(chunks * chunk, tail(result.shape(), 2))), 0, 0, count);
  }
  return results;
}

}  // namespace

Tensors stack_rows(const std::function<Tensors(const Tensor&)>& row, std::int64_t count,
                   const JacobianPlan& plan) {
  Trace trace(plan.operation);
  Tensors results = row(trace.add_input({position_dtype(count), {}}));
  const Mask connected = defined_mask(results);
  const Program program = trace.finish(picked(results, connected));
  if (plan.vectorize == Vectorize::on) check_batchable(program, plan.operation);
  if (program.outputs.empty()) return results;
  const auto stack = [&](std::int64_t first, std::int64_t length) {
    return all_rows(program, first, length, plan);
  };
  if (count > 0)
    return spread(plan.shared ? distribute::shared_rows(program, count, stack) : stack(0, count), connected);
  for (Tensor& result : results) {
    if (result.defined()) result = or_zeros({}, {result.dtype(), prepended(0, result.shape())});
  }
  return results;
}

Tensor unit_vector(const Tensor& index, const TensorType& type) {
  return cast(reshaped(iota(type.size(), index.dtype()), type.shape) == index, type.dtype);
}

}  // namespace jacana::autodiff
