#pragma once

#include <pthread.h>

#include <array>
#include <memory>
#include <optional>
#include <utility>

namespace jacana::base {

/// The calling thread's own `T`. It stands in for a `thread_local` with a destructor, which is gone before
/// the static destructors run, and whose first use ends the process if the C library has no memory to note
/// it.
template <class T>
T& per_thread() noexcept {
  static_assert(std::is_nothrow_default_constructible_v<T>);
  thread_local T* instance = nullptr;
  if (instance != nullptr) [[likely]]
    return *instance;

  static const auto key = []() -> std::optional<pthread_key_t> {
    const auto destroy = [](void* /*same*/) { std::destroy_at(std::exchange(instance, nullptr)); };
    pthread_key_t made{};
    return pthread_key_create(&made, destroy) == 0 ? std::optional(made) : std::nullopt;
  }();
  alignas(T) thread_local std::array<std::byte, sizeof(T)> storage;
  instance = new (storage.data()) T();
  // If either call fails, what the instance holds is not freed when the thread ends.
  if (key) pthread_setspecific(*key, instance);
  return *instance;
}

}  // namespace jacana::base
