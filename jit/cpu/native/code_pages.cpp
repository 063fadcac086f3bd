#include "jit/cpu/native/code_pages.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <atomic>
#include <cerrno>

#include "jacana/error.hpp"

namespace jacana::native {
namespace {

std::atomic<bool> refused = false;

/// SELinux and PR_SET_MDWE answer EACCES, and systemd EPERM, but a seccomp filter may choose any code.
[[noreturn]] void fail(std::size_t bytes) {
  if (errno == ENOMEM || errno == EAGAIN) {
    throw MemoryError(
        fmt::format("compile: there is no room for {} bytes of code. Free some memory.", bytes));
  }
  refused.store(true, std::memory_order_relaxed);
  throw CodeRefused();
}

}  // namespace

bool code_refused() { return refused.load(std::memory_order_relaxed); }

CodePages::CodePages(std::size_t bytes) : bytes_(bytes) {
  void* pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) fail(bytes);
  data_ = static_cast<std::byte*>(pages);
}

// Once the other constructor has returned, an exception runs the destructor.
CodePages::CodePages(std::size_t bytes, const std::function<void(std::byte*)>& fill) : CodePages(bytes) {
  fill(data_);
  // AArch64 keeps its instruction caches coherent only on request.
  __builtin___clear_cache(reinterpret_cast<char*>(data_), reinterpret_cast<char*>(data_ + bytes_));
  if (mprotect(data_, bytes_, PROT_READ | PROT_EXEC) != 0) fail(bytes);
}

CodePages::~CodePages() { munmap(data_, bytes_); }

}  // namespace jacana::native
