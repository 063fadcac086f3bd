#include "jacana/frontend.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "runtime/jacobian/tape_state.hpp"
#include "runtime/linearize/custom_scope.hpp"
#include "runtime/variables/state.hpp"

namespace jacana::frontend {
namespace {

Watcher kind_of(const trace::Recorder* recorder) {
  // Python asks for each operation under `grad`, and a cast that fails is slow.
  if (typeid(*recorder) == typeid(autodiff::Recording)) return Watcher::transform;
  if (dynamic_cast<const detail::TapeState*>(recorder) != nullptr) return Watcher::tape;
  return dynamic_cast<const autodiff::Recording*>(recorder) != nullptr ? Watcher::transform : Watcher::none;
}

autodiff::CustomScope* as_custom_scope(trace::Recorder* recorder) {
  return typeid(*recorder) == typeid(autodiff::CustomScope) ? dynamic_cast<autodiff::CustomScope*>(recorder)
                                                            : nullptr;
}

}  // namespace

bool trace_uses_variables() {
  const state::StatefulTrace* jit = state::innermost_jit();
  return jit != nullptr && !jit->uses_by_input().empty();
}

bool owns_its_memory(const Tensor& x) {
  // One reference is the tensor's, and one is made here. A recorder may hold the tensor itself.
  return !is_recording() && !x.internal().scalar && buffer_of(x).use_count() == 2;
}

bool is_recording() { return !trace::recorders().empty(); }

bool is_differentiating() { return std::ranges::count(trace::recorders(), Watcher::transform, kind_of) > 0; }

Watcher watcher_of(const Tensor& x) {
  Watcher found = Watcher::none;
  // What any watcher counts as, from outside the scopes passed so far.
  Watcher outside = Watcher::none;
  for (trace::Recorder* recorder : std::views::reverse(trace::recorders())) {
    if (recorder->watches(x)) {
      found = std::max(found, outside != Watcher::none ? outside : kind_of(recorder));
    } else if (const autodiff::CustomScope* scope = as_custom_scope(recorder)) {
      if (scope->covers(x)) break;
      outside = std::max(outside, scope->is_rule() ? Watcher::beyond_rule : Watcher::transform);
    }
  }
  return found;
}

void check_convertible(std::string_view conversion, const Tensor& x) {
  if (watcher_of(x) >= Watcher::tape) {
    throw TypeError(
        fmt::format("{}: a derivative is being recorded through this {}, and the conversion would drop it. "
                    "Compute with Jacana's functions, join tensors with stack, or pass it as an argument to "
                    "a custom_vjp. "
                    "For the value alone, use x.item() or stop_gradient(x).",
                    conversion, to_string(type_of(x))));
  }
  if (!is_inexact(x.dtype())) return;
  for (trace::Recorder* recorder : std::views::reverse(trace::recorders())) {
    autodiff::CustomScope* scope = as_custom_scope(recorder);
    if (scope == nullptr || !(scope->is_rule() || scope->covers(x))) continue;
    scope->converted.push_back(x);
    if (!scope->is_rule()) return;
  }
}

Moment now() { return last_tensor_id.load(std::memory_order_relaxed); }

void check_assignable(Moment made) {
  for (const trace::Recorder* recorder : std::views::reverse(trace::recorders())) {
    const auto* traced = dynamic_cast<const trace::Trace*>(recorder);
    if (traced == nullptr || traced->trace_id() <= made) continue;
    throw ValueError(fmt::format(
        "x[i] = value: x was made outside the function that {} is tracing, so it would change once "
        "and not each time that function runs. Assign to a copy, asarray(x), and return it.",
        traced->transform()));
  }
}

void set_around_waits(void (*around)(const std::function<void()>& wait)) { state::around_waits = around; }

}  // namespace jacana::frontend
