#pragma once

#include <span>

#include "jacana/tensor.hpp"

namespace jacana::tools {

/// How to let the host's other threads run: Python's GIL. The driver has none.
struct HostLock {
  void* (*release)() = nullptr;
  void (*reacquire)(void* token) = nullptr;
};
inline HostLock host_lock;

/// Releases the host's lock for a scope. An `Object` of the host takes it back for each call of its own.
class Unlocked {
 public:
  Unlocked() : token_(host_lock.release ? host_lock.release() : nullptr) {}
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;
  ~Unlocked() {
    if (token_) host_lock.reacquire(token_);
  }

 private:
  void* token_;
};

inline void eval_unlocked(std::span<const Tensor> tensors) {
  const Unlocked unlocked;
  eval(tensors);
}

}  // namespace jacana::tools
