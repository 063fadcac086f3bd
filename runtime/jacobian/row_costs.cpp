#include "runtime/jacobian/row_costs.hpp"

#include <algorithm>

#include "jit/lazy/capture.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::autodiff {
namespace {

using namespace trace;

/// Far beyond any memory, and short of the limit on a tensor's size.
constexpr double most_bytes = 0x1p52;

bool cannot_be_batched(const Program& row, std::int64_t count) {
  const auto is_obstacle = [&](const Equation& equation) {
    const auto is_huge = [&](const Tensor& x) {
      return x.ndim() >= max_rank ||
             static_cast<double>(type_of(x).bytes()) * static_cast<double>(count) > most_bytes;
    };
    return !equation.properties().batchable || std::ranges::any_of(equation.outputs, is_huge);
  };
  return has_effect(row) || find_equation(row, is_obstacle) != nullptr;
}

}  // namespace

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

double elements_computed(const Program& program) {
  double total = 0;
  find_equation(program, [&](const Equation& equation) {
    for (const Tensor& output : equation.outputs) total += static_cast<double>(output.size());
    return false;
  });
  return total;
}

Tensors batched_rows(const Program& row, const Tensor& indices) {
  return with_batch_axis(replay_batched(row, {{indices}}, indices.size()), indices.size());
}

std::optional<lazy::Estimate> cost_at_once(const Program& row, std::int64_t count,
                                           const std::function<Tensors(const Tensors&)>& finish) {
  if (cannot_be_batched(row, count)) return std::nullopt;
  const DType dtype = row.inputs[0].dtype();
  Trace trace("a derivative rule");
  Tensors results = batched_rows(row, trace.add_input({dtype, {count}}));
  std::erase_if(results, [](const Tensor& result) { return !result.defined(); });
  Program all = trace.finish(finish ? finish(results) : results);

  // What the rows share is taken to be in memory, unless it is a formula.
  ir::Values inputs = {value_of(ops::iota(count, dtype))};
  ir::Values parameters;
  for (const Tensor& capture : captures_of(all)) {
    all.inputs.push_back(capture);
    const bool is_formula = !capture.is_traced() && type_of(capture).device == Device::any;
    inputs.push_back(is_formula ? value_of(capture)
                                : parameters.emplace_back(ir::make(ir::Parameter{}, type_of(capture))));
  }
  // A batch of these rows, or their derivative, may have to store what they themselves would not.
  const bool fused = Trace::ambient_repeats() == 1 && std::ranges::none_of(all.inputs, is_watched);
  return lazy::estimate(ir::Capture(lower(all, inputs), parameters), fused);
}

}  // namespace jacana::autodiff
