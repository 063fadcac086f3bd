#include "runtime/core/recorder.hpp"

#include <algorithm>

#include "jit/base/per_thread.hpp"

namespace jacana::trace {

std::vector<Recorder*>& recorders() { return base::per_thread<std::vector<Recorder*>>(); }

bool is_watched(const Tensor& x) {
  return std::ranges::any_of(recorders(), [&](const Recorder* recorder) { return recorder->watches(x); });
}

bool is_tracing() {
  return std::ranges::any_of(recorders(), [](const Recorder* recorder) { return recorder->trace_id() != 0; });
}

}  // namespace jacana::trace
