#pragma once

#include <cstdint>
#include <functional>

/// This program's own malloc, mmap, write and the like, which fail on demand.
namespace jacana::testing {

enum class Resource : std::uint8_t {
  heap,   ///< malloc and its kin, and so `new`.
  pages,  ///< mmap and mprotect: code, and large tensors.
  files,  ///< open, write, fsync, linkat and rename.
};

struct Fault {
  Resource resource = Resource::heap;
  /// Of the request that fails, from 0. None does if it is negative.
  std::int64_t number = -1;
  /// Whether the later requests fail too, until the work returns.
  bool lasts = false;

  /// How many there have been, in all the work that it was injected into.
  std::int64_t requests = 0;

  bool has_struck() const { return number >= 0 && requests > number; }
};

/// False under a sanitizer, which needs those functions for itself.
bool can_inject();

/// Only the calling thread's requests count. A fault that has struck does not strike again.
void inject(Fault& fault, const std::function<void()>& work);

}  // namespace jacana::testing
