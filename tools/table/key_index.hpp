#pragma once

#include <atomic>
#include <mutex>
#include <unordered_map>

#include "tools/table/value.hpp"

namespace jacana::tools {

/// The position of the first key that is the same as `key`, or the number of keys if none is.
std::size_t scan_for(const Values& keys, const Value& key);

/// Finds a key among many without looking at them all. Threads may share it.
class KeyIndex {
 public:
  /// Fewer keys are quicker to scan.
  static constexpr std::size_t fewest_keys = 32;

  /// As `scan_for`. Every call must pass the same keys, but for those that were added.
  std::size_t position_of(const Values& keys, const Value& key) const;
  /// While no other thread uses it.
  void add(const Value& key, std::size_t position);

 private:
  void fill(const Values& keys) const;

  mutable std::atomic<std::size_t> searches_ = 0;
  /// Not `std::call_once`: glibc aborts if an exception passes through that while memory is short.
  mutable std::mutex filling_;
  mutable std::atomic<bool> filled_ = false;
  /// By hash. Empty until it is filled.
  mutable std::unordered_multimap<std::size_t, std::size_t> positions_;
};

}  // namespace jacana::tools
