#include "tests/faults/injection.hpp"

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <memory>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define JACANA_SANITIZED
#elif defined(__has_feature)
#if __has_feature(address_sanitizer) || __has_feature(thread_sanitizer)
#define JACANA_SANITIZED
#endif
#endif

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

/// The definition that this program's hides.
template <auto* function>
auto* original(const char* name) {
  // Not a guarded static: malloc is called before the C++ runtime is ready.
  static constinit decltype(function) next = nullptr;
  if (next == nullptr) next = reinterpret_cast<decltype(function)>(dlsym(RTLD_NEXT, name));
  return next;
}

}  // namespace

// NOLINTBEGIN(*-inconsistent-declaration-parameter-name)
extern "C" {
void* malloc(std::size_t bytes) noexcept {
  return refuses(Resource::heap) ? nullptr : original<malloc>("malloc")(bytes);
}

void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return refuses(Resource::heap) ? nullptr : original<calloc>("calloc")(count, bytes);
}

void* realloc(void* block, std::size_t bytes) noexcept {
  return refuses(Resource::heap) ? nullptr : original<realloc>("realloc")(block, bytes);
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return refuses(Resource::heap) ? nullptr : original<aligned_alloc>("aligned_alloc")(alignment, bytes);
}

void* mmap(void* at, std::size_t bytes, int protection, int flags, int file, off_t offset) noexcept {
  if (refuses(Resource::pages)) return MAP_FAILED;
  return original<mmap>("mmap")(at, bytes, protection, flags, file, offset);
}

int mprotect(void* at, std::size_t bytes, int protection) noexcept {
  return refuses(Resource::pages) ? -1 : original<mprotect>("mprotect")(at, bytes, protection);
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
  return refuses(Resource::files) ? -1 : original<write>("write")(file, data, bytes);
}

// No test waits for the disk.
int fsync(int /*file*/) { return refuses(Resource::files) ? -1 : 0; }

int linkat(int from_folder, const char* from, int to_folder, const char* to, int flags) noexcept {
  return refuses(Resource::files) ? -1 : original<linkat>("linkat")(from_folder, from, to_folder, to, flags);
}

int rename(const char* from, const char* to) noexcept {
  return refuses(Resource::files) ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}
}
// NOLINTEND(*-inconsistent-declaration-parameter-name)
#endif

}  // namespace jacana::testing
