#include "runtime/jacobian/rows.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jacana/elementwise.hpp"
#include "jacana/transforms.hpp"
#include "jit/analysis/layout.hpp"
#include "jit/base/settings.hpp"
#include "runtime/collectives/rows.hpp"
#include "runtime/jacobian/notes.hpp"
#include "runtime/jacobian/row_costs.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::autodiff {
namespace {

using namespace ops;
using namespace trace;

/// Below this, asking the compiler about the rows would take about as long as running them.
constexpr double least_bytes_to_estimate = 4 << 20;

ir::Element record_seed(std::span<const ir::Element> x, DType result) {
  return {result, x[0].real == x[1].real};
}
constexpr ElementwiseRule seed_rule{{"seed", 1, record_seed, ir::ScalarFunction::Role::seed}};

void check_batchable(const Program& row, std::string_view operation) {
  const Equation* found =
      find_equation(row, [](const Equation& equation) { return !equation.properties().batchable; });
  if (found == nullptr) return;
  throw ValueError(fmt::format(R"({}: {} cannot be batched. Use vectorize="auto" to loop over just that.)",
                               operation, found->properties().name));
}

/// Whether batching could change the order of a sum in it.
bool combines_elements(const Equation& equation) {
  const Form form = equation.regularity().form;
  const auto is_larger = [&](const Tensor& x) { return x.size() > equation.outputs[0].size(); };
  return form == Form::other || form == Form::matrix_product || form == Form::composite ||
         std::ranges::any_of(equation.inputs, is_larger);
}

struct Chunking {
  std::int64_t rows = 0;
  std::string reason;
};

Chunking rows_at_once(const Program& row, std::int64_t count, bool from_zero, const JacobianPlan& plan) {
  const bool is_looped = plan.vectorize == Vectorize::off;
  if (is_looped && (count <= passes::longest_short_axis || find_equation(row, combines_elements) != nullptr))
    return {1, "as asked"};
  const std::int64_t asked = is_looped ? 1 : std::min(count, plan.chunk_size.value_or(count));
  if (plan.vectorize == Vectorize::on) return {asked, "as asked"};
  const double row_bytes = std::max(1.0, peak_bytes(row) * Trace::ambient_repeats());
  const auto limit = static_cast<double>(base::memory_limit());
  const double fitting = std::clamp(std::floor(limit / row_bytes), 1.0, static_cast<double>(asked));
  const auto most = static_cast<std::int64_t>(fitting);
  if (most == count) return {count, "since they fit the memory limit"};

  // With their structure, all the rows may take no more room than a chunk, which would lose it.
  const double room = std::max(most == asked ? fitting * row_bytes : limit, 2 * row_bytes);
  if (from_zero && !plan.insists_on_chunks &&
      (is_looped || row_bytes * static_cast<double>(count) >= least_bytes_to_estimate)) {
    const std::optional<lazy::Estimate> cost = cost_at_once(row, count);
    if (cost && cost->bytes * Trace::ambient_repeats() <= room)
      return {count, fmt::format("since together they hold only {}", bytes_text(cost->bytes))};
  }
  if (is_looped || (plan.chunk_size && most == asked)) return {most, "as asked"};
  return {most, fmt::format("since each holds {} and the memory limit is {}", bytes_text(row_bytes),
                            bytes_text(limit))};
}

Tensors in_a_loop(const std::function<Tensors(const Tensor&)>& step, const Tensor& indices) {
  const auto as_step = [&](const Tensors& /*carry*/, const Tensors& slices) {
    return ScanResult{{}, step(slices[0])};
  };
  return scan(as_step, {}, {indices}).ys;
}

Tensors all_rows(const Program& row, std::int64_t first, std::int64_t count, std::int64_t most,
                 const JacobianPlan& plan) {
  const auto numbers = [&](std::int64_t length) {
    return slice(iota(first + length, row.inputs[0].dtype()), 0, first, length);
  };
  const auto batched = [&](const Tensor& indices) { return batched_rows(row, indices); };
  if (most == count && (count > 1 || plan.vectorize != Vectorize::off)) return batched(numbers(count));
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

Program traced_row(const Row& row, std::int64_t count, std::string_view operation) {
  Trace trace(operation);
  return trace.finish(row(trace.add_input({position_dtype(count), {}})));
}

Tensors stack_rows(const Row& row, std::int64_t count, const JacobianPlan& plan) {
  Program program = traced_row(row, count, plan.operation);
  Tensors results = program.outputs;
  const Mask connected = defined_mask(results);
  program.outputs = picked(results, connected);
  if (plan.vectorize == Vectorize::on) check_batchable(program, plan.operation);
  if (program.outputs.empty()) return results;
  const auto stack = [&](std::int64_t first, std::int64_t length) {
    const auto [own, reason] = rows_at_once(program, length, first == 0 && length == count, plan);
    const std::int64_t most = distribute::agreed_chunk(program, own);
    return noted(all_rows(program, first, length, most, plan),
                 fmt::format("{}: {} passes, {} at a time, {}", plan.operation, length,
                             most == length ? "all" : "up to " + std::to_string(most), reason));
  };
  if (count > 0)
    return spread(plan.shared ? distribute::shared_rows(program, count, stack) : stack(0, count), connected);
  for (Tensor& result : results) {
    if (result.defined()) result = or_zeros({}, {result.dtype(), prepended(0, result.shape())});
  }
  return results;
}

Tensor unit_vector(const Tensor& index, const TensorType& type) {
  return cast(apply(seed_rule, bool_, {reshaped(iota(type.size(), index.dtype()), type.shape), index}),
              type.dtype);
}

}  // namespace jacana::autodiff
