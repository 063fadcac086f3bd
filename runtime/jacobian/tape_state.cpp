#include "runtime/jacobian/tape_state.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runtime/variables/state.hpp"

namespace jacana::detail {

void TapeState::use_up() {
  used_up_ = deaf_ = true;
  clear();
  variables_.clear();
}

void TapeState::resume() {
  check_not_used_up("Tape");
  if (recording_) throw ValueError("Tape: it is recording already. To nest, make another tape.");
  start();
  recording_ = true;
}

void TapeState::pause() {
  if (recording_ && !listening()) throw ValueError("Tape: it is recording on another thread. Stop it there.");
  stop();
  recording_ = false;
}

void TapeState::abandon(std::shared_ptr<TapeState> tape) {
  // Each owns itself, and is listed so that a leak checker finds it.
  static std::atomic<const TapeState*> latest = nullptr;
  TapeState& state = *tape;
  state.self_ = std::move(tape);
  state.abandoned_before_ = latest.exchange(&state);
}

void TapeState::observe(const trace::Equation& equation, TraceId owner) {
  if (!deaf_) Recording::observe(equation, owner);
}

void TapeState::watch_source(const Source& source) {
  check_not_used_up("watch");
  if (const auto* variable = std::get_if<Variable>(&source)) {
    VariableState& state = variable->internal();
    check_differentiable("watch", "the Variable", state.type.dtype);
    variables_.try_emplace(&state, Reads{state.shared_from_this(), {}});
    return;
  }
  const auto& tensor = std::get<Tensor>(source);
  check_differentiable("watch", "the tensor", tensor.dtype());
  const auto& stack = trace::recorders();
  const auto further_in = std::ranges::subrange(std::ranges::find(stack, this), stack.end());
  if (tensor.is_traced() &&
      std::ranges::count(further_in, tensor.internal().trace, &Recorder::trace_id) > 0) {
    throw ValueError(
        "watch: the tensor is traced by a jit, vmap or scan that began after this tape. Watch it "
        "before it goes in, or open a tape inside the function.");
  }
  watch(tensor);
}

void TapeState::observe_read(const std::shared_ptr<VariableState>& variable, const Tensor& read) {
  const bool automatic = variable->trainable && is_inexact(read.dtype());
  if (deaf_ || (!automatic && !variables_.contains(variable.get()))) return;
  variables_.try_emplace(variable.get(), Reads{variable, {}}).first->second.tensors.push_back(read);
  watch(read);
}

autodiff::Origins TapeState::origins_of(std::string_view operation, const Sources& sources) const {
  check_not_used_up(operation);
  autodiff::Origins origins;
  for (const Source& source : sources) {
    if (const auto* tensor = std::get_if<Tensor>(&source)) {
      origins.push_back({type_of(*tensor), watches(*tensor) ? Tensors{*tensor} : Tensors{}});
    } else {
      const VariableState& state = std::get<Variable>(source).internal();
      const auto entry = variables_.find(&state);
      origins.push_back({state.type, entry == variables_.end() ? Tensors{} : entry->second.tensors});
    }
    check_differentiable(operation, "a source", origins.back().type.dtype);
  }
  return origins;
}

std::vector<Variable> TapeState::variables_read(const std::function<bool(const Tensor&)>& test) const {
  std::map<TensorId, Variable> by_first_read;
  for (const auto& [key, reads] : variables_) {
    const auto first = std::ranges::find_if(reads.tensors, test);
    if (first != reads.tensors.end()) by_first_read.emplace(id_of(*first), reads.variable);
  }
  std::vector<Variable> found;
  for (const auto& [id, variable] : by_first_read) found.push_back(variable);
  return found;
}

void TapeState::check_not_used_up(std::string_view operation) const {
  if (!used_up_) return;
  throw ValueError(
      fmt::format("{}: this tape was used up by an earlier derivative. Make it persistent to ask "
                  "for several.",
                  operation));
}

}  // namespace jacana::detail
