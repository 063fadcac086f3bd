#include "runtime/core/nan_finder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jacana/elementwise.hpp"
#include "jacana/inspect.hpp"
#include "jacana/reduction.hpp"
#include "runtime/core/program.hpp"

namespace jacana {
namespace trace {
namespace {

std::atomic<bool> enabled = false;
/// The search is made of operations too.
thread_local bool searching = false;

class Searching {
 public:
  Searching() { searching = true; }
  Searching(const Searching&) = delete;
  Searching& operator=(const Searching&) = delete;
  ~Searching() { searching = false; }
};

bool holds_nan(const Tensor& x) {
  if (!is_inexact(x.dtype())) return false;
  const Searching guard;
  x.data();
  return any(isnan(x)).item<bool>();
}

using Origin = std::shared_ptr<const std::string>;

Origin first_mark(const Tensors& tensors) {
  for (const Tensor& tensor : tensors) {
    if (is_marked(tensor)) return tensor.internal().nan_origin;
  }
  return nullptr;
}

Origin described(const Equation& equation) {
  std::string operands;
  for (const Tensor& input : equation.inputs) {
    const Searching guard;
    operands += operands.empty() ? "" : ", ";
    operands += input.size() == 1 ? to_string(input) : to_string(type_of(input));
  }
  return std::make_shared<const std::string>(fmt::format(
      "{}: {} made the first NaN, in {}({}). Check the operands' range, or switch config.check_nans off.",
      equation.operation(), equation.context.derivative ? "its derivative" : "it", equation.properties().name,
      operands));
}

Origin origin_of(const Equation& equation) {
  if (Origin earlier = first_mark(equation.inputs)) return earlier;
  // One that came with the data was made by no operation.
  if (std::ranges::any_of(equation.inputs, holds_nan)) return nullptr;
  const ControlFlow* control = equation.properties().control_flow;
  // The other ranks would not run an effect again.
  if (control == nullptr || equation.properties().has_effect) return described(equation);
  Origin inside = first_mark(control->unrolled(equation.inputs));
  return inside ? inside : described(equation);
}

}  // namespace

bool finding_nans() { return enabled.load(std::memory_order_relaxed) && !searching; }

void look_for_nans(const Equation& equation) {
  const Pause pause;
  Tensors spoiled = equation.outputs;
  std::erase_if(spoiled, [](const Tensor& output) { return !holds_nan(output); });
  const Origin origin = spoiled.empty() ? nullptr : origin_of(equation);
  if (origin && equation.context.operation.empty()) throw ValueError(*origin);
  for (const Tensor& output : spoiled) output.internal().nan_origin = origin;
}

void refuse_marked(const Tensor& x) {
  if (is_marked(x) && finding_nans()) throw ValueError(*x.internal().nan_origin);
}

}  // namespace trace

bool config::check_nans() { return trace::enabled; }
void config::set_check_nans(bool enabled) { trace::enabled = enabled; }

}  // namespace jacana
