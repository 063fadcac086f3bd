#include "jit/x86/code_pages.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cerrno>
#include <system_error>

#include "jacana/error.hpp"

namespace jacana::x86 {

CodePages::CodePages(std::size_t bytes) : bytes_(bytes) {
  void* pages =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
  if (pages == MAP_FAILED) {
    throw MemoryError(
        fmt::format("compile: there is no room for {} bytes of code. Free some memory.", bytes));
  }
  data_ = static_cast<std::byte*>(pages);
}

// Once the other constructor has returned, an exception runs the destructor.
CodePages::CodePages(std::size_t bytes, const std::function<void(std::byte*)>& fill) : CodePages(bytes) {
  fill(data_);
  if (mprotect(data_, bytes_, PROT_READ | PROT_EXEC) == 0) return;
  throw Error(fmt::format(
      "compile: the system refuses to run generated code ({}). Allow it, or set JACANA_ISA=portable.",
      std::generic_category().message(errno)));
}

CodePages::~CodePages() { munmap(data_, bytes_); }

}  // namespace jacana::x86
