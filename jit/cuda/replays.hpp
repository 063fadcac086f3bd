#pragma once

#include "jit/backend/backend.hpp"
#include "jit/cuda/gpu.hpp"

namespace jacana::cuda {

/// Launches the steps of a program as one CUDA graph. A graph holds its addresses, so one is recorded when
/// the program runs a second time over the same buffers, as it soon does in a loop.
class Replays final : public backend::Executable {
 public:
  Replays(const Gpu& gpu, std::span<const std::unique_ptr<const Executable>> steps, std::size_t slot_count)
      : gpu_(gpu), steps_(steps), slot_count_(slot_count) {}

  void launch(void* const* slots) const override;

 private:
  struct Entry {
    std::vector<void*> slots;
    std::shared_ptr<void> graph;
  };

  /// Queues a graph, or returns false and queues nothing.
  bool replay(std::span<void* const> slots) const;
  void launch_each(void* const* slots) const;

  const Gpu& gpu_;
  std::span<const std::unique_ptr<const Executable>> steps_;
  std::size_t slot_count_;
  mutable std::mutex mutex_;
  /// The latest last.
  mutable std::vector<Entry> entries_;
};

/// Whether the steps need nothing of the host, and are enough to gain from a graph.
bool can_be_replayed(const passes::Schedule& schedule);

}  // namespace jacana::cuda
