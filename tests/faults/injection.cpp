#include "tests/faults/injection.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <memory>

#include "tests/support/sanitizer.hpp"

namespace jacana::testing {
namespace {

thread_local Fault* active = nullptr;

}  // namespace

void inject(Fault& fault, const std::function<void()>& work) {
  const auto withdraw = [](Fault* /*fault*/) { active = nullptr; };
  const std::unique_ptr<Fault, decltype(withdraw)> guard(&fault);
  if (!fault.has_struck()) active = &fault;
  work();
}

#ifdef JACANA_SANITIZED
bool can_inject() { return false; }
#else
bool can_inject() { return true; }

namespace {

bool refuses(Resource resource) {
  if (active == nullptr || active->resource != resource) return false;
  const bool struck_before = active->has_struck();
  ++active->requests;
  if (struck_before ? !active->lasts : !active->has_struck()) return false;
  errno = resource == Resource::files ? ENOSPC : ENOMEM;
  return true;
}

}  // namespace

// NOLINTBEGIN(*-inconsistent-declaration-parameter-name, *-reserved-identifier, *-identifier-naming)
extern "C" {
// The C library's own. They are not looked up with dlsym, which corrupts the heap if dlopen has called us.
void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t bytes);
void* __libc_realloc(void* block, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept { return refuses(Resource::heap) ? nullptr : __libc_malloc(bytes); }

void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return refuses(Resource::heap) ? nullptr : __libc_calloc(count, bytes);
}

void* realloc(void* block, std::size_t bytes) noexcept {
  return refuses(Resource::heap) ? nullptr : __libc_realloc(block, bytes);
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return refuses(Resource::heap) ? nullptr : __libc_memalign(alignment, bytes);
}

void* mmap(void* at, std::size_t bytes, int protection, int flags, int file, off_t offset) noexcept {
  if (refuses(Resource::pages)) return MAP_FAILED;
  return std::bit_cast<void*>(syscall(SYS_mmap, at, bytes, protection, flags, file, offset));
}

int mprotect(void* at, std::size_t bytes, int protection) noexcept {
  return refuses(Resource::pages) ? -1 : static_cast<int>(syscall(SYS_mprotect, at, bytes, protection));
}

int open(const char* path, int flags, ...) {
  std::va_list rest;
  va_start(rest, flags);
  const bool creates = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = creates ? va_arg(rest, mode_t) : 0;
  va_end(rest);
  return refuses(Resource::files) ? -1 : openat(AT_FDCWD, path, flags, mode);
}

ssize_t write(int file, const void* data, std::size_t bytes) {
  // Short writes, so that faults also fall in the middle of a tensor.
  if (active != nullptr) bytes = std::min<std::size_t>(bytes, 500);
  return refuses(Resource::files) ? -1 : syscall(SYS_write, file, data, bytes);
}

// No test waits for the disk.
int fsync(int /*file*/) { return refuses(Resource::files) ? -1 : 0; }

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  return refuses(Resource::files)
             ? -1
             : static_cast<int>(syscall(SYS_linkat, from_folder, from, to_folder, to, flags));
}

int rename(const char* from, const char* to) noexcept {
  return refuses(Resource::files) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
}
// NOLINTEND(*-inconsistent-declaration-parameter-name, *-reserved-identifier, *-identifier-naming)
#endif

}  // namespace jacana::testing
