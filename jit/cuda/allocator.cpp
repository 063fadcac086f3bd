#include "jit/cuda/allocator.hpp"

#include <fmt/core.h>

#include <bit>
#include <map>

namespace jacana::cuda {
namespace {

constexpr std::size_t least_block = 512;

class Pool {
 public:
  explicit Pool(const Gpu& gpu) : gpu_(gpu) {
    const Gpu::Current current(gpu);
    std::size_t available = 0;
    driver().memory_info(&available, &total_bytes_);
  }

  Address take(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = idle_.find(size); found != idle_.end() && !found->second.empty()) {
      // The latest first, so that the steps of a loop get the same addresses and can replay a graph.
      const Address block = found->second.back();
      found->second.pop_back();
      idle_bytes_ -= size;
      return block;
    }
    const Gpu::Current current(gpu_);
    Address block = 0;
    Status status = driver().allocate.attempt(&block, size);
    if (status == out_of_memory_status) {
      empty();
      status = driver().allocate.attempt(&block, size);
    }
    if (status == out_of_memory_status) refuse(size);
    if (status != 0) throw_driver_error(driver().allocate.symbol(), status);
    return block;
  }

  void give_back(Address block, std::size_t size, bool keep) {
    const std::scoped_lock lock(mutex_);
    if (idle_bytes_ > total_bytes_ / 4) empty();
    idle_[size].push_back(block);
    idle_bytes_ += size;
    if (!keep) empty();
  }

  void give_up_idle_blocks() {
    const std::scoped_lock lock(mutex_);
    empty();
  }

 private:
  void empty() {
    gpu_.when_idle([&] {
      for (const auto& [size, blocks] : idle_) {
        for (const Address block : blocks) driver().free.attempt(block);
      }
    });
    idle_.clear();
    idle_bytes_ = 0;
  }

  [[noreturn]] void refuse(std::size_t size) const {
    std::size_t available = 0;
    std::size_t total = 0;
    driver().memory_info(&available, &total);
    throw MemoryError(
        fmt::format("out of memory on {}: a block of {} bytes was refused, with {} of {} free. Use smaller "
                    "tensors, or for a Jacobian a smaller chunk_size or config.memory_limit.",
                    to_string(gpu_.device()), size, available, total));
  }

  const Gpu& gpu_;
  std::size_t total_bytes_ = 0;
  std::mutex mutex_;
  std::map<std::size_t, std::vector<Address>> idle_;
  std::size_t idle_bytes_ = 0;
};

}  // namespace

std::shared_ptr<void> allocate(const Gpu& gpu, std::int64_t bytes, bool exact) {
  auto size = static_cast<std::size_t>(std::max<std::int64_t>(bytes, 1));
  if (!exact) {
    // Eight sizes to each power of two, so that a block serves nearby requests and wastes little.
    const std::size_t unit = std::max(least_block, std::bit_floor(size) / 8);
    size = (size + unit - 1) / unit * unit;
  }
  Pool& pool = one_for<Pool>(gpu);
  return {std::bit_cast<void*>(pool.take(size)),
          [&pool, size, exact](void* block) { pool.give_back(std::bit_cast<Address>(block), size, !exact); }};
}

void empty_cache(const Gpu& gpu) { one_for<Pool>(gpu).give_up_idle_blocks(); }

}  // namespace jacana::cuda
