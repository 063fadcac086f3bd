#include "runtime/trace/recorder.hpp"

#include <algorithm>

namespace jacana::trace {

std::vector<Recorder*>& recorders() {
  thread_local std::vector<Recorder*> stack;
  return stack;
}

bool is_watched(const Tensor& x) {
  return std::ranges::any_of(recorders(), [&](const Recorder* recorder) { return recorder->watches(x); });
}

bool is_tracing() {
  return std::ranges::any_of(recorders(), [](const Recorder* recorder) { return recorder->trace_id() != 0; });
}

}  // namespace jacana::trace
