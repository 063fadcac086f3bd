#include "runtime/core/recorder.hpp"

#include <algorithm>
#include <ranges>

#include "jit/base/per_thread.hpp"

namespace jacana::trace {

std::vector<Recorder*>& recorders() { return base::per_thread<std::vector<Recorder*>>(); }

void Recorder::start() { recorders().push_back(this); }
void Recorder::stop() { std::erase(recorders(), this); }
bool Recorder::listening() const { return std::ranges::count(recorders(), this) > 0; }

bool is_watched(const Tensor& x) {
  return std::ranges::any_of(recorders(), [&](const Recorder* recorder) { return recorder->watches(x); });
}

TraceId innermost_trace() {
  for (const Recorder* recorder : std::views::reverse(recorders())) {
    if (recorder->trace_id() != 0) return recorder->trace_id();
  }
  return 0;
}

bool in_conditional() { return std::ranges::any_of(recorders(), &Recorder::is_conditional); }

}  // namespace jacana::trace
