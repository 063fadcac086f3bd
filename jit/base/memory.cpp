#include "jit/base/memory.hpp"

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <vector>

#include "jacana/error.hpp"
#include "jit/base/counters.hpp"
#include "jit/base/mutex.hpp"
#include "jit/base/settings.hpp"

namespace jacana::base {
namespace {

constexpr std::size_t cache_line = 64;
constexpr std::size_t least_pooled = 96 << 10;
constexpr std::size_t huge_page = 2 << 20;
/// Pooled blocks start at different places in a page, so that streams through several do not share cache
/// sets.
constexpr std::size_t stagger_span = 4096;
constexpr std::size_t stagger_step = 5 * cache_line;

std::size_t round_up(std::size_t size, std::size_t unit) { return (size + unit - 1) / unit * unit; }
std::size_t page_size() { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

[[noreturn]] void out_of_memory(std::size_t bytes) {
  throw MemoryError(fmt::format(
      "out of memory: a block of {} bytes was refused. Use smaller tensors, or for a Jacobian a smaller "
      "chunk_size or config.memory_limit.",
      bytes));
}

std::byte* map_pages(std::size_t size, int protection) {
  void* start = mmap(nullptr, size, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return start == MAP_FAILED ? nullptr : static_cast<std::byte*>(start);
}

struct Block {
  std::byte* start = nullptr;
  std::size_t size = 0;
  std::int64_t uses = 0;
};

/// Huge pages speed up kernels that stream, but under a hypervisor a fresh one can take eight times as long
/// to touch as small ones. So a block gets them only once it has been used this often.
constexpr std::int64_t uses_before_huge_pages = 16;

void move_to_huge_pages(const Block& block) {
  // MADV_COLLAPSE, which older headers lack. A system without it follows the hint in its own time.
  constexpr int collapse = 25;
  madvise(block.start, block.size, MADV_HUGEPAGE);
  madvise(block.start, block.size, collapse);
}

/// Keeps freed blocks, up to a share of the machine's memory, and drops the oldest first.
class Pool {
 public:
  /// Blocks come back from destructors, which must not allocate.
  Pool() { idle_.reserve(most_idle_blocks + 1); }

  Block take(std::size_t bytes) {
    // Eight sizes to each power of two, so that a block serves nearby requests and wastes little.
    const std::size_t size = round_up(bytes, std::bit_floor(bytes) / 8);
    if (Block block = take_idle(size); block.start != nullptr) {
      if (++block.uses == uses_before_huge_pages && size >= huge_page) move_to_huge_pages(block);
      return block;
    }
    std::byte* start = map_fresh(size);
    if (start == nullptr) {
      const std::scoped_lock lock(mutex_);
      shrink_to(0);
      start = map_fresh(size);
    }
    if (start == nullptr) out_of_memory(bytes);
    return {start, size};
  }

  void give_back(Block block) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(block);
    idle_bytes_ += block.size;
    shrink_to(most_idle_bytes_);
  }

 private:
  static constexpr std::size_t most_idle_blocks = 512;

  Block take_idle(std::size_t size) {
    const std::scoped_lock lock(mutex_);
    const auto found =
        std::find_if(idle_.rbegin(), idle_.rend(), [&](Block block) { return block.size == size; });
    if (found == idle_.rend()) return {};
    const Block block = *found;
    idle_.erase(std::next(found).base());
    idle_bytes_ -= size;
    return block;
  }

  static std::byte* map_fresh(std::size_t size) {
    if (size < huge_page) return map_pages(size, PROT_READ | PROT_WRITE);
    std::byte* start = map_pages(size + huge_page, PROT_READ | PROT_WRITE);
    if (start == nullptr) return nullptr;
    const auto address = std::bit_cast<std::size_t>(start);
    const std::size_t lead = round_up(address, huge_page) - address;
    if (lead > 0) munmap(start, lead);
    munmap(start + lead + size, huge_page - lead);
    return start + lead;
  }

  /// The caller holds the lock.
  void shrink_to(std::size_t bytes) {
    while (idle_bytes_ > bytes || idle_.size() > most_idle_blocks) {
      munmap(idle_.front().start, idle_.front().size);
      idle_bytes_ -= idle_.front().size;
      idle_.erase(idle_.begin());
    }
  }

  Mutex mutex_;
  std::vector<Block> idle_;
  std::size_t idle_bytes_ = 0;
  std::size_t most_idle_bytes_ = std::min<std::size_t>(sysconf(_SC_PHYS_PAGES) * page_size() / 16, 1U << 31);
};

Pool& pool() {
  // Never destroyed: static tensors may be freed after it would be.
  static Pool& instance = *new Pool;
  return instance;
}

/// Counts the bytes as live until `release` has run.
template <class Release>
std::shared_ptr<void> counted(void* data, std::int64_t bytes, Release release) {
  counters.bytes_allocated.fetch_add(bytes, std::memory_order_relaxed);
  const std::int64_t live = counters.live_bytes.fetch_add(bytes, std::memory_order_relaxed) + bytes;
  std::int64_t peak = counters.peak_live_bytes.load(std::memory_order_relaxed);
  while (live > peak && !counters.peak_live_bytes.compare_exchange_weak(peak, live)) {
  }
  return {data, [bytes, release = std::move(release)](void*) mutable {
            counters.live_bytes.fetch_sub(bytes, std::memory_order_relaxed);
            release();
          }};
}

std::shared_ptr<void> allocate_guarded(std::int64_t bytes) {
  const std::size_t page = page_size();
  const std::size_t inner = round_up(bytes, page);
  const std::size_t size = inner + (2 * page);
  std::byte* start = map_pages(size, PROT_NONE);
  if (start == nullptr) out_of_memory(bytes);
  // qemu refuses an empty range.
  if (inner > 0 && mprotect(start + page, inner, PROT_READ | PROT_WRITE) != 0) {
    munmap(start, size);
    out_of_memory(bytes);
  }
  // Buffers take turns at touching the guard before them and the one after.
  static std::atomic<unsigned> turn = 0;
  const std::size_t lead = turn++ % 3 == 0 ? 0 : inner - bytes;
  return counted(start + page + lead, bytes, [start, size] { munmap(start, size); });
}

/// The deleter by which borrowed memory is known.
struct Loan {
  std::shared_ptr<const void> owner;

  void operator()(const void* /*elements*/) { owner.reset(); }
};

}  // namespace

std::shared_ptr<void> allocate(std::int64_t bytes) {
  if (guard_pages_enabled()) return allocate_guarded(bytes);
  const auto size = static_cast<std::size_t>(bytes);
  if (size < least_pooled) {
    // Several times faster than asking for aligned memory.
    void* start = std::malloc(size + cache_line);
    if (start == nullptr) out_of_memory(size);
    const auto address = std::bit_cast<std::size_t>(start);
    std::byte* aligned = static_cast<std::byte*>(start) + (round_up(address, cache_line) - address);
    return counted(aligned, bytes, [start] { std::free(start); });
  }
  static std::atomic<std::size_t> turn = 0;
  const Block block = pool().take(size + stagger_span);
  return counted(block.start + (turn++ * stagger_step % stagger_span), bytes,
                 [block] { pool().give_back(block); });
}

std::shared_ptr<void> counted(std::shared_ptr<void> block, std::int64_t bytes) {
  void* start = block.get();
  return counted(start, bytes, [block = std::move(block)]() mutable { block.reset(); });
}

ir::Buffer borrow(const void* elements, std::shared_ptr<const void> owner) {
  return {elements, Loan{std::move(owner)}};
}

bool is_borrowed(const ir::Buffer& buffer) { return std::get_deleter<Loan>(buffer) != nullptr; }

}  // namespace jacana::base
