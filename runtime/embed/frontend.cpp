#include "jacana/frontend.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "runtime/autodiff/tape_state.hpp"
#include "runtime/tensor/ids.hpp"
#include "runtime/variables/hold.hpp"

namespace jacana::frontend {
namespace {

Watcher kind_of(const trace::Recorder* recorder) {
  // Python asks for each operation under `grad`, and a cast that fails is slow.
  if (typeid(*recorder) == typeid(autodiff::Recording)) return Watcher::transform;
  if (dynamic_cast<const detail::TapeState*>(recorder) != nullptr) return Watcher::tape;
  return dynamic_cast<const autodiff::Recording*>(recorder) != nullptr ? Watcher::transform : Watcher::none;
}

}  // namespace

bool is_recording() { return !trace::recorders().empty(); }

bool is_differentiating() { return std::ranges::count(trace::recorders(), Watcher::transform, kind_of) > 0; }

Watcher watcher_of(const Tensor& x) {
  Watcher found = Watcher::none;
  for (const trace::Recorder* recorder : trace::recorders()) {
    if (recorder->watches(x)) found = std::max(found, kind_of(recorder));
  }
  return found;
}

void check_not_watched(std::string_view conversion, const Tensor& x) {
  if (watcher_of(x) == Watcher::none) return;
  throw TypeError(fmt::format(
      "{}: a derivative is being recorded through this {}, and the conversion would drop it. "
      "Compute with Jacana's functions, join tensors with stack, or wrap other code in custom_vjp. "
      "For the value alone, use x.item() or stop_gradient(x).",
      conversion, to_string(type_of(x))));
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
