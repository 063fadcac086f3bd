#pragma once

#include "runtime/core/primitive.hpp"

namespace jacana::detail {
struct VariableState;
}

namespace jacana::trace {

/// A tape or a trace: something that listens to the operations of its thread.
class Recorder {
 public:
  Recorder() = default;
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  virtual ~Recorder() = default;

  /// Whoever starts must stop, at the latest in its own destructor.
  void start();
  void stop();
  /// Whether it listens to this thread.
  bool listening() const;

  /// `owner` is the trace that the outputs belong to, if they are traced.
  virtual void observe(const Equation& equation, TraceId owner) = 0;
  virtual void observe_read(const std::shared_ptr<detail::VariableState>& /*variable*/,
                            const Tensor& /*read*/) {}
  /// Whether a derivative by `x` may be asked for.
  virtual bool watches(const Tensor& /*x*/) const { return false; }
  /// True if what it hears may never have to run.
  virtual bool is_conditional() const { return false; }
  /// Zero for a tape.
  virtual TraceId trace_id() const { return 0; }
};

/// Those that are listening to this thread, the innermost last.
std::vector<Recorder*>& recorders();

bool is_watched(const Tensor& x);
/// Zero outside any.
TraceId innermost_trace();
inline bool is_tracing() { return innermost_trace() != 0; }
/// Whether this thread is tracing something that may never have to run.
bool in_conditional();

/// While it lives, the recorders that were listening hear nothing.
class Pause {
 public:
  Pause() { paused_.swap(recorders()); }
  Pause(const Pause&) = delete;
  Pause& operator=(const Pause&) = delete;
  ~Pause() { paused_.swap(recorders()); }

 private:
  std::vector<Recorder*> paused_;
};

}  // namespace jacana::trace
