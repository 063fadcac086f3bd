#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstddef>
#include <new>
#include <vector>

#include "jit/cpu/generate/compile.hpp"

namespace jacana::testing {

/// Memory between two pages that cannot be touched, hard against one of them.
class GuardedBuffer {
 public:
  GuardedBuffer(std::size_t bytes, bool against_end) {
    const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    const std::size_t inner = (bytes + page - 1) / page * page;
    mapped_ = inner + (2 * page);
    void* pages = mmap(nullptr, mapped_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED) throw std::bad_alloc();
    pages_ = static_cast<std::byte*>(pages);
    mprotect(pages_ + page, inner, PROT_READ | PROT_WRITE);
    data_ = pages_ + page + (against_end ? inner - bytes : 0);
  }
  GuardedBuffer(const GuardedBuffer&) = delete;
  GuardedBuffer& operator=(const GuardedBuffer&) = delete;
  ~GuardedBuffer() { munmap(pages_, mapped_); }

  std::byte* data() const { return data_; }

 private:
  std::byte* pages_;
  std::byte* data_;
  std::size_t mapped_;
};

/// The instruction sets with a code generator that this processor runs.
inline std::vector<ir::Isa> generated_isas() {
  std::vector<ir::Isa> isas;
  for (const ir::Isa isa : {ir::Isa::neon, ir::Isa::avx2, ir::Isa::avx512}) {
    if (ir::can_run(isa)) isas.push_back(isa);
  }
  return isas;
}

}  // namespace jacana::testing
