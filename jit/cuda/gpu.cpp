#include "jit/cuda/gpu.hpp"

#include <fmt/core.h>

#include <atomic>
#include <bit>

#include "jacana/error.hpp"

namespace jacana::cuda {
namespace {

thread_local const Gpu* recording = nullptr;

/// Throws unless all that a kernel needs is there.
int usable_count() {
  if (driver_major() < oldest_cuda_major) {
    throw ValueError(fmt::format("NVIDIA's driver is for CUDA {}. Install one for CUDA {} or later.",
                                 driver_major(), oldest_cuda_major));
  }
  driver().init(0);
  load_nvrtc();
  int count = 0;
  driver().device_count(&count);
  return std::min(count, most_gpus);
}

int handle_of(ir::Device device) {
  int handle = 0;
  driver().get_device(&handle, ordinal_of(device));
  return handle;
}

int attribute_of(ir::Device device, int which) {
  int value = 0;
  driver().get_attribute(&value, which, handle_of(device));
  return value;
}

int capability_of(ir::Device device) {
  return (10 * attribute_of(device, major_capability_attribute)) +
         attribute_of(device, minor_capability_attribute);
}

Address address_of(const void* pointer) { return std::bit_cast<Address>(pointer); }

/// Ends a capture even if what it records throws.
class Recording {
 public:
  Recording(const Gpu& gpu, Handle stream) : stream_(stream) {
    driver().begin_capture(stream, thread_local_capture);
    recording = &gpu;
  }
  Recording(const Recording&) = delete;
  Recording& operator=(const Recording&) = delete;
  ~Recording() {
    if (recording != nullptr) driver().end_capture.attempt(stream_, &graph_);
    recording = nullptr;
    if (graph_ != nullptr) driver().destroy_graph.attempt(graph_);
  }

  Handle finish() {
    recording = nullptr;
    driver().end_capture(stream_, &graph_);
    Handle instance = nullptr;
    driver().instantiate_graph(&instance, graph_, 0);
    return instance;
  }

 private:
  Handle stream_;
  Handle graph_ = nullptr;
};

}  // namespace

std::vector<ir::Device> usable_gpus() {
  try {
    std::vector<ir::Device> usable;
    for (int ordinal = 0, count = usable_count(); ordinal < count; ++ordinal) {
      if (can_compile_for(capability_of(ir::gpu_number(ordinal)))) usable.push_back(ir::gpu_number(ordinal));
    }
    return usable;
  } catch (const Error&) {
    // Asking for a device gives the reason.
    return {};
  }
}

Gpu& Gpu::get(ir::Device device) {
  static std::array<std::atomic<Gpu*>, most_gpus> opened;
  static std::mutex mutex;
  const int ordinal = ordinal_of(device);
  if (Gpu* known = ordinal < most_gpus ? opened[ordinal].load() : nullptr) return *known;
  const std::scoped_lock lock(mutex);
  if (const int count = usable_count(); ordinal >= count)
    throw ValueError(fmt::format("The driver has {} device{}.", count, count == 1 ? "" : "s"));
  if (opened[ordinal] == nullptr) opened[ordinal] = new Gpu(device);
  return *opened[ordinal];
}

Gpu::Gpu(ir::Device device)
    : device_(device),
      architecture_(architecture_for(capability_of(device))),
      multiprocessors_(attribute_of(device, multiprocessor_count_attribute)),
      reads_pageable_memory_(attribute_of(device, host_page_tables_attribute) != 0) {
  driver().retain_primary_context(&context_, handle_of(device));
  const Current current(*this);
  driver().create_stream(&stream_, non_blocking_stream);
  driver().create_stream(&recording_stream_, non_blocking_stream);
}

Gpu::Current::~Current() {
  Handle popped = nullptr;
  driver().pop_context.attempt(&popped);
}

Handle Gpu::stream() const { return recording == this ? recording_stream_ : stream_; }

void Gpu::upload(void* to, const void* from, std::int64_t bytes, bool may_be_pinned) const {
  const Current current(*this);
  driver().upload(address_of(to), from, bytes, stream_);
  if (may_be_pinned || reads_pageable_memory_) driver().synchronize_stream(stream_);
}

void Gpu::download(void* to, const void* from, std::int64_t bytes) const {
  const Current current(*this);
  driver().download(to, address_of(from), bytes, stream_);
  driver().synchronize_stream(stream_);
}

void Gpu::copy(void* to, const void* from, std::int64_t bytes) const {
  const Current current(*this);
  driver().copy(address_of(to), address_of(from), bytes, stream_);
}

void Gpu::synchronize() const {
  const Current current(*this);
  driver().synchronize_stream(stream_);
}

void Gpu::hold_back(Handle other) const {
  if (other == stream_) return;
  const Current current(*this);
  Handle created = nullptr;
  driver().create_event(&created, untimed_event);
  // An event may be destroyed while a stream still waits for it.
  const std::shared_ptr<void> event(created, [](Handle own) { driver().destroy_event.attempt(own); });
  driver().record_event(created, stream_);
  driver().wait_for_event(other, created, 0);
}

void Gpu::when_idle(const std::function<void()>& release, bool all_streams) const noexcept {
  if (driver().push_context.attempt(context_) != 0) return;
  if (all_streams) {
    // A context cannot be synchronised while one of its streams is being recorded.
    const std::scoped_lock lock(recording_mutex_);
    driver().synchronize_context.attempt();
  } else {
    driver().synchronize_stream.attempt(stream_);
  }
  if (release) release();
  Handle popped = nullptr;
  driver().pop_context.attempt(&popped);
}

std::shared_ptr<void> Gpu::record(const std::function<void()>& queue_work) const {
  const std::scoped_lock lock(recording_mutex_);
  const Current current(*this);
  try {
    Recording capture(*this, recording_stream_);
    queue_work();
    return {capture.finish(),
            [this](Handle instance) { when_idle([&] { driver().destroy_instance.attempt(instance); }); }};
  } catch (const Error&) {
    // The caller launches the work itself, and so meets any fault that is real.
    return nullptr;
  }
}

void Gpu::replay(const std::shared_ptr<void>& graph) const {
  const Current current(*this);
  // One graph must not be launched by two threads at once.
  const std::scoped_lock lock(recording_mutex_);
  driver().launch_graph(graph.get(), stream_);
}

}  // namespace jacana::cuda
