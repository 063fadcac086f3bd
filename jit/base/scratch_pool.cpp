#include "jit/base/scratch_pool.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

#include "jit/base/memory.hpp"

namespace jacana::base {
namespace {

constexpr std::size_t block_alignment = 64;

thread_local ScratchPool* pool_in_use = nullptr;

}  // namespace

ScratchPool::Use::Use(ScratchPool& pool, Purpose purpose) : previous_(std::exchange(pool_in_use, &pool)) {
  pool.dry_run_ = purpose == Purpose::dry_run;
}

ScratchPool::Use::~Use() { pool_in_use = previous_; }

ScratchPool::~ScratchPool() {
  for (const Block& block : blocks_) ::operator delete(block.start, std::align_val_t{block_alignment});
}

ScratchPool* ScratchPool::in_use() { return pool_in_use; }

void* ScratchPool::workspace(std::size_t bytes) {
  if (workspace_ == nullptr) workspace_ = allocate(bytes);
  return workspace_;
}

// Only a block of the very size serves, so what a run needs does not depend on the order of its requests.
void* ScratchPool::do_allocate(std::size_t bytes, std::size_t /*alignment*/) {
  for (Block& block : blocks_) {
    if (block.bytes == bytes && !std::exchange(block.taken, true)) return block.start;
  }
  blocks_.reserve(blocks_.size() + 1);
  void* start = ::operator new(bytes, std::align_val_t{block_alignment});
  blocks_.push_back({start, bytes, true});
  // Touched now, so that no run waits for a page.
  return std::memset(start, 0, bytes);
}

void ScratchPool::do_deallocate(void* start, std::size_t /*bytes*/, std::size_t /*alignment*/) {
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
  if (ScratchPool* pool = ScratchPool::current()) return pool;
  // Never destroyed, so that other threads and static destructors may still evaluate at exit.
  static auto* const heap = new Heap;
  return heap;
}

std::shared_ptr<void> temporary_bytes(std::size_t bytes) {
  std::pmr::memory_resource* memory = temporary_memory();
  return {memory->allocate(bytes), [memory, bytes](void* start) { memory->deallocate(start, bytes); },
          std::pmr::polymorphic_allocator<>(memory)};
}

std::shared_ptr<void> allocate_temporary(std::int64_t bytes) {
  return ScratchPool::current() != nullptr ? temporary_bytes(bytes) : allocate(bytes);
}

}  // namespace jacana::base
