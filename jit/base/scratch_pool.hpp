#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <string>
#include <vector>

namespace jacana::base {

/// The temporary memory of one program, kept from run to run. While a thread uses a pool, programs stay on
/// that thread, count nothing, and so share no memory that they write with any other.
///
/// A dry run fills it: a run that visits every branch and loop body, takes all the memory and code that a
/// real one could need, and leaves out kernels and routines.
class ScratchPool final : public std::pmr::memory_resource {
 public:
  /// Makes it this thread's for a scope.
  class Use {
   public:
    enum class Purpose : std::uint8_t { run, dry_run };

    Use(ScratchPool& pool, Purpose purpose);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    ScratchPool* previous_;
  };

  ScratchPool() { any_made_ = true; }
  ScratchPool(const ScratchPool&) = delete;
  ScratchPool& operator=(const ScratchPool&) = delete;
  ~ScratchPool() override;

  /// Null if this thread uses none.
  static ScratchPool* current() { return any_made_.load(std::memory_order_relaxed) ? in_use() : nullptr; }

  /// The same block at each call, which must ask for the same size.
  void* workspace(std::size_t bytes);

  /// The routines that a dry run has passed. They find their own memory.
  std::vector<std::string> routines;

 private:
  friend bool in_dry_run();

  struct Block {
    void* start;
    std::size_t bytes;
    bool taken;
  };

  static ScratchPool* in_use();
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* start, std::size_t bytes, std::size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  /// Until then no launch looks at thread-local memory, which is slow to reach from a shared library.
  static inline std::atomic<bool> any_made_ = false;

  std::vector<Block> blocks_;
  void* workspace_ = nullptr;
  bool dry_run_ = false;
};

inline bool in_dry_run() {
  const ScratchPool* pool = ScratchPool::current();
  return pool != nullptr && pool->dry_run_;
}

/// For what is freed before the run ends: this thread's pool, or else the heap.
std::pmr::memory_resource* temporary_memory();
/// Uninitialised bytes from there, for bookkeeping that `stats()` leaves out.
std::shared_ptr<void> temporary_bytes(std::size_t bytes);
/// The same for the elements of a tensor. Without a pool this is `allocate`.
std::shared_ptr<void> allocate_temporary(std::int64_t bytes);

}  // namespace jacana::base
