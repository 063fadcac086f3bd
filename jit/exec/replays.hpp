#pragma once

#include <mutex>

#include "jit/exec/program.hpp"

namespace jacana::exec {

/// The CUDA graphs of one program. A graph holds its addresses, so one is recorded when the program runs a
/// second time over the same buffers, as it soon does in a loop. Threads may share it.
class Replays {
 public:
  explicit Replays(ir::Device device) : device_(device) {}

  /// Queues all the actions as one graph, or returns false and queues nothing.
  bool launch(const std::vector<Action>& actions, std::span<void* const> slots);

 private:
  struct Entry {
    std::vector<void*> slots;
    std::shared_ptr<void> graph;
  };

  ir::Device device_;
  std::mutex mutex_;
  /// The latest last.
  std::vector<Entry> entries_;
};

/// Whether the steps need nothing of the host, and are enough to gain from a graph.
bool can_be_replayed(const std::vector<passes::Step>& steps);

}  // namespace jacana::exec
