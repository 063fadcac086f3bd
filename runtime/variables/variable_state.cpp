#include "runtime/variables/variable_state.hpp"

#include <fmt/core.h>

#include <ranges>

#include "jacana/elementwise.hpp"
#include "runtime/ops/views.hpp"

namespace jacana {
namespace {

using trace::Recorder;

StatefulTrace* innermost_jit() {
  for (Recorder* recorder : std::views::reverse(trace::recorders())) {
    if (auto* found = dynamic_cast<StatefulTrace*>(recorder)) return found;
  }
  return nullptr;
}

void check_runs_once(std::string_view operation, const StatefulTrace* jit) {
  for (const Recorder* recorder : std::views::reverse(trace::recorders())) {
    if (recorder == jit) return;
    if (const auto* inner = dynamic_cast<const trace::Trace*>(recorder)) {
      throw ValueError(
          fmt::format("{}: a Variable cannot change inside {}. Return the new value and assign it outside.",
                      operation, inner->transform()));
    }
  }
}

}  // namespace

StatefulTrace::Use& StatefulTrace::use_of(const VariablePointer& variable) {
  const auto [entry, added] = positions_.try_emplace(variable.get(), uses_.size());
  if (added) uses_.push_back({variable, add_input(variable->type()), {}});
  return uses_[entry->second];
}

Tensor read_variable(const VariablePointer& variable) {
  StatefulTrace* jit = innermost_jit();
  Tensor read;
  if (jit == nullptr) {
    read = tensor_of(std::make_shared<ir::Deferred>(variable->type(), variable->load()));
  } else {
    // Every read counts as the Variable for the tapes outside, even after an assignment.
    const StatefulTrace::Use& use = jit->use_of(variable);
    read = use.assigned.defined() ? ops::standing_for(use.initial, use.assigned) : ops::alias(use.initial);
  }
  for (Recorder* recorder : std::views::reverse(trace::recorders())) {
    if (recorder == jit) break;
    recorder->observe_read(variable, read);
  }
  return read;
}

void write_variables(std::string_view operation, const std::vector<VariablePointer>& variables,
                     const Tensors& values, const Tensors& results) {
  if (variables.empty()) return;
  StatefulTrace* jit = innermost_jit();
  check_runs_once(operation, jit);
  if (jit != nullptr) {
    for (std::size_t i = 0; i < variables.size(); ++i) jit->use_of(variables[i]).assigned = values[i];
    return;
  }
  eval(trace::joined(values, results));
  std::vector<ir::Buffer> buffers;
  for (const Tensor& value : values) buffers.push_back(buffer_of(value));
  for (std::size_t i = 0; i < variables.size(); ++i) variables[i]->store(std::move(buffers[i]));
}

}  // namespace jacana
