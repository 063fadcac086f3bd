#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace jacana::test_gpu {

enum class Use : uint8_t { read, write, atomic };

/// The shared memory of a block. It fails when two threads use a byte with no barrier between, unless both
/// only read it or both are atomic.
class SharedMemory {
 public:
  SharedMemory(size_t static_bytes, size_t dynamic_bytes);

  void start_block();
  void pass_barrier() { ++phase_; }
  /// `warp_phase` counts the warp barriers that the thread's warp has passed.
  std::byte* use(uint64_t address, size_t size, Use use, unsigned thread, uint32_t warp_phase);

 private:
  struct Visit {
    uint32_t phase = 0;
    uint32_t warp_phase = 0;
    uint16_t thread = 0;
    Use use = Use::read;
  };
  /// Warps run one after another, so if any reader races with a writer, the first or the last one does.
  struct History {
    Visit writer;
    Visit first_reader;
    Visit last_reader;
  };
  static bool unordered(const Visit& earlier, const Visit& now);

  size_t static_bytes_;
  std::vector<std::byte> bytes_;
  std::vector<History> histories_;
  uint32_t phase_ = 0;
};

}  // namespace jacana::test_gpu
