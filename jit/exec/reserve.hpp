#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <string>
#include <vector>

#include "jit/ir/device.hpp"

namespace jacana::exec {

/// The temporary memory of one program, kept from run to run. While a thread uses a reserve, programs stay on
/// that thread, count nothing, and so share no memory that they write with any other.
///
/// A rehearsal fills it: a run that visits every branch and loop body, takes all the memory and code that a
/// real one could need, and leaves out kernels and routines.
class Reserve final : public std::pmr::memory_resource {
 public:
  /// Makes it this thread's for a scope.
  class Use {
   public:
    enum class Purpose : std::uint8_t { run, rehearsal };

    Use(Reserve& reserve, Purpose purpose);
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;
    ~Use();

   private:
    Reserve* previous_;
  };

  Reserve() { any_made_ = true; }
  Reserve(const Reserve&) = delete;
  Reserve& operator=(const Reserve&) = delete;
  ~Reserve() override;

  /// Null if this thread uses none.
  static Reserve* current() { return any_made_.load(std::memory_order_relaxed) ? in_use() : nullptr; }

  /// The same block at each call, which must ask for the same size.
  void* workspace(std::size_t bytes);

  /// The routines that a rehearsal has passed. They find their own memory.
  std::vector<std::string> routines;

 private:
  friend bool rehearsing();

  struct Block {
    void* start;
    std::size_t bytes;
    bool taken;
  };

  static Reserve* in_use();
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* start, std::size_t bytes, std::size_t alignment) override;
  bool do_is_equal(const memory_resource& other) const noexcept override { return this == &other; }

  /// Until then no launch looks at thread-local memory, which is slow to reach from a shared library.
  static inline std::atomic<bool> any_made_ = false;

  std::vector<Block> blocks_;
  void* workspace_ = nullptr;
  bool rehearsing_ = false;
};

inline bool rehearsing() {
  const Reserve* reserve = Reserve::current();
  return reserve != nullptr && reserve->rehearsing_;
}

/// For what is freed before the run ends: this thread's reserve, or else the heap.
std::pmr::memory_resource* temporary_memory();
/// Uninitialised bytes from there, for bookkeeping that `stats()` leaves out.
std::shared_ptr<void> temporary_bytes(std::size_t bytes);
/// The same for the elements of a tensor. Without a reserve this is `allocate`.
std::shared_ptr<void> allocate_temporary(std::int64_t bytes, ir::Device device);

}  // namespace jacana::exec
