#include "runtime/jacobian/recording.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jacana::autodiff {

void Recording::start() { trace::recorders().push_back(this); }

void Recording::stop() { std::erase(trace::recorders(), this); }

bool Recording::listening() const { return std::ranges::count(trace::recorders(), this) > 0; }

void Recording::clear() {
  equations_ = std::vector<trace::Equation>();
  watched_ = std::unordered_set<TensorId>();
}

void Recording::observe(const trace::Equation& equation, TraceId /*owner*/) {
  bool reached = false;
  for (std::size_t i = 0; i < equation.inputs.size() && !reached; ++i) {
    reached = watches(equation.inputs[i]) && equation.primitive->differentiates(i);
  }
  const auto has_derivative = [](const Tensor& output) { return is_inexact(output.dtype()); };
  if (!reached || std::ranges::none_of(equation.outputs, has_derivative)) return;
  equations_.push_back(equation);
  for (const Tensor& output : equation.outputs) {
    if (has_derivative(output)) watch(output);
  }
}

void check_differentiable(std::string_view operation, std::string_view role, DType dtype) {
  if (is_inexact(dtype)) return;
  throw TypeError(fmt::format("{}: {} is {}, which has no derivative. Cast it to a float dtype with astype.",
                              operation, role, to_string(dtype)));
}

}  // namespace jacana::autodiff
