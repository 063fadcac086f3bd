#pragma once

#include <array>
#include <functional>
#include <memory>
#include <mutex>

#include "jit/base/device.hpp"
#include "jit/cuda/driver.hpp"
#include "jit/cuda/nvrtc.hpp"

namespace jacana::cuda {

inline constexpr int most_gpus = 64;

/// Those that NVRTC can compile for: none without it or a driver.
std::vector<ir::Device> usable_gpus();

/// One device, in its primary context, which it shares with the CUDA runtime and so with PyTorch.
///
/// All threads queue their work on its one stream. So memory that has been freed can be handed out at once:
/// whatever writes to it next runs after whatever still reads it.
class Gpu {
 public:
  /// Throws `ValueError`, saying why, if there is no such device. It lives as long as the process.
  static Gpu& get(ir::Device device);

  /// Makes the context current on this thread, and puts the earlier one back when it goes.
  class Current {
   public:
    explicit Current(const Gpu& gpu) { driver().push_context(gpu.context_); }
    Current(const Current&) = delete;
    Current& operator=(const Current&) = delete;
    ~Current();
  };

  ir::Device device() const { return device_; }
  Architecture architecture() const { return architecture_; }
  int multiprocessors() const { return multiprocessors_; }
  /// Where this thread's work goes: inside `record`, to the recording.
  Handle stream() const;

  /// The host's memory is free for other use when these two return. A driver that has to stage pageable
  /// memory reads it at once. We wait if it need not: someone else's memory may be pinned, and some devices,
  /// such as Grace Hopper, read through the host's page tables.
  void upload(void* to, const void* from, std::int64_t bytes, bool may_be_pinned = false) const;
  void download(void* to, const void* from, std::int64_t bytes) const;
  void copy(void* to, const void* from, std::int64_t bytes) const;

  void synchronize() const;
  /// Makes what is queued on another's stream from now on wait for all that is queued on ours.
  void hold_back(Handle other) const;

  /// For destructors: runs `release` in the context once our stream is idle, or with `all_streams` once every
  /// stream is. If the driver has shut down, or this is a forked child, it does nothing.
  void when_idle(const std::function<void()>& release, bool all_streams = false) const noexcept;

  /// What `queue_work` launches, as a CUDA graph for `replay`. None of it runs now. Null if the recording
  /// was spoiled, as it is when another thread synchronises the context.
  std::shared_ptr<void> record(const std::function<void()>& queue_work) const;
  void replay(const std::shared_ptr<void>& graph) const;

 private:
  explicit Gpu(ir::Device device);

  ir::Device device_;
  Architecture architecture_;
  int multiprocessors_ = 0;
  bool reads_pageable_memory_ = false;
  Handle context_ = nullptr;
  Handle stream_ = nullptr;
  Handle recording_stream_ = nullptr;
  mutable std::mutex recording_mutex_;
};

/// The device's own `T`, made from it on first use and never destroyed: tensors may be freed at exit.
template <class T>
T& one_for(const Gpu& gpu) {
  static std::mutex mutex;
  static std::array<T*, most_gpus> made;
  const std::scoped_lock lock(mutex);
  T*& own = made.at(ordinal_of(gpu.device()));
  if (own == nullptr) own = new T(gpu);
  return *own;
}

}  // namespace jacana::cuda
