#pragma once

#include <functional>

#include "jacana/tensor.hpp"

/// What the front end for another language must know to keep its users' derivatives and assignments from
/// being lost. The questions are about the calling thread.
namespace jacana::frontend {

/// Whether any tape or transform is listening.
bool is_recording();
/// Whether a transform such as `grad`, which is no tape, is recording a derivative.
bool is_differentiating();

enum class Watcher : std::uint8_t {
  none,
  beyond_rule,  ///< A custom rule is running, and what listens could ask only for a higher derivative.
  tape,
  transform,
};
/// What is recording a derivative that passes through `x`. Of several, the last in that list. Inside a
/// function with a custom rule, nothing watches what the rule differentiates, and a tape counts as a
/// transform.
Watcher watcher_of(const Tensor& x);
/// Call it before `x` becomes a number or an array. Throws `TypeError` if `conversion` would cut it off from
/// a tape or a transform. Inside a custom rule or its function, a higher derivative will throw instead.
void check_convertible(std::string_view conversion, const Tensor& x);

/// Whether the innermost `jit` that is being traced has read or changed a Variable so far.
bool trace_uses_variables();
/// For a result of a compiled function: whether no other tensor has its elements, so that it can be given
/// away.
bool owns_its_memory(const Tensor& x);

/// A clock that advances when a trace begins.
using Moment = std::uint64_t;
Moment now();
/// Throws `ValueError` if a function that began after `made` is being traced. An assignment to what was made
/// then would happen once, however often that function runs.
void check_assignable(Moment made);

/// Thrown by a `TracedFunction` that another thread has just made inapplicable. Nothing has changed, so look
/// for another trace.
class StaleTrace : public ValueError {
 public:
  using ValueError::ValueError;
};

/// The result of `call()`, which finds a trace and calls it, repeated until that trace is not stale.
template <class Call>
auto retrying(const Call& call) {
  while (true) {
    try {
      return call();
    } catch (const StaleTrace&) {
      continue;
    }
  }
}

/// A thread that must wait for another's change of a Variable calls `around(wait)`. A host with a global lock
/// releases it there.
void set_around_waits(void (*around)(const std::function<void()>& wait));

}  // namespace jacana::frontend
