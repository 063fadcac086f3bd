#pragma once

namespace jacana::backend {

/// A step of a schedule that is ready to run. Immutable, so threads may share it.
class Executable {
 public:
  virtual ~Executable() = default;
  /// Runs it or queues it. `slots` has the address of each buffer.
  virtual void launch(void* const* slots) const = 0;
};

}  // namespace jacana::backend
