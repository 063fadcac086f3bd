#include "jit/exec/reserve.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "jit/exec/memory.hpp"

namespace jacana::exec {
namespace {

constexpr std::size_t block_alignment = 64;

thread_local Reserve* reserve_in_use = nullptr;

}  // namespace

Reserve::Use::Use(Reserve& reserve, Purpose purpose) : previous_(std::exchange(reserve_in_use, &reserve)) {
  reserve.rehearsing_ = purpose == Purpose::rehearsal;
}

Reserve::Use::~Use() { reserve_in_use = previous_; }

Reserve::~Reserve() {
  for (const Block& block : blocks_) ::operator delete(block.start, std::align_val_t{block_alignment});
}

Reserve* Reserve::in_use() { return reserve_in_use; }

void* Reserve::workspace(std::size_t bytes) {
  if (workspace_ == nullptr) workspace_ = allocate(bytes);
  return workspace_;
}

// Only a block of the very size serves, so what a run needs does not depend on the order of its requests.
void* Reserve::do_allocate(std::size_t bytes, std::size_t /*alignment*/) {
  for (Block& block : blocks_) {
    if (block.bytes == bytes && !std::exchange(block.taken, true)) return block.start;
  }
  blocks_.reserve(blocks_.size() + 1);
  void* start = ::operator new(bytes, std::align_val_t{block_alignment});
  blocks_.push_back({start, bytes, true});
  // Touched now, so that no run waits for a page.
  return std::memset(start, 0, bytes);
}

void Reserve::do_deallocate(void* start, std::size_t /*bytes*/, std::size_t /*alignment*/) {
  std::ranges::find(blocks_, start, &Block::start)->taken = false;
}

std::pmr::memory_resource* temporary_memory() {
  /// The standard's own resource asks for aligned memory, which is several times slower.
  struct Heap final : std::pmr::memory_resource {
    void* do_allocate(std::size_t bytes, std::size_t /*alignment*/) override { return ::operator new(bytes); }
    void do_deallocate(void* start, std::size_t /*bytes*/, std::size_t /*alignment*/) override {
      ::operator delete(start);
    }
    bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }
  };
  if (Reserve* reserve = Reserve::current()) return reserve;
  // Never destroyed, so that other threads and static destructors may still evaluate at exit.
  static auto* const heap = new Heap;
  return heap;
}

std::shared_ptr<void> temporary_bytes(std::size_t bytes) {
  std::pmr::memory_resource* memory = temporary_memory();
  return {memory->allocate(bytes), [memory, bytes](void* start) { memory->deallocate(start, bytes); },
          std::pmr::polymorphic_allocator<>(memory)};
}

std::shared_ptr<void> allocate_temporary(std::int64_t bytes, ir::Device device) {
  return Reserve::current() != nullptr && !is_gpu(device) ? temporary_bytes(bytes) : allocate(bytes, device);
}

}  // namespace jacana::exec
