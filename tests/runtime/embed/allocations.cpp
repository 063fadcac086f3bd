#include "tests/runtime/embed/allocations.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>

#include "tests/support/sanitizer.hpp"

namespace {

thread_local std::int64_t calls = 0;

/// Counts a call, and passes it on to the definition that this program's hides.
template <auto* function, class... Arguments>
auto counted(const char* name, Arguments... arguments) {
  // Not a guarded static, which could take a lock.
  static constinit decltype(function) next = nullptr;
  if (next == nullptr) next = reinterpret_cast<decltype(function)>(dlsym(RTLD_NEXT, name));
  ++calls;
  return next(arguments...);
}

}  // namespace

// The address sanitizer has its own, and calls them before the program is ready. Nothing is counted there.
#ifndef JACANA_SANITIZED
extern "C" {
void* malloc(std::size_t bytes) noexcept { return counted<malloc>("malloc", bytes); }
void* calloc(std::size_t count, std::size_t bytes) noexcept {
  return counted<calloc>("calloc", count, bytes);
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  return counted<aligned_alloc>("aligned_alloc", alignment, bytes);
}
void* mmap(void* at, std::size_t bytes, int protection, int flags, int file, off_t offset) noexcept {
  return counted<mmap>("mmap", at, bytes, protection, flags, file, offset);
}
int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  return counted<pthread_mutex_lock>("pthread_mutex_lock", mutex);
}
}
#endif

std::int64_t jacana::test::allocations_and_locks_in(const std::function<void()>& work) {
  const std::int64_t before = calls;
  work();
  return calls - before;
}
