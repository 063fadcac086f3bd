#pragma once

#include <atomic>
#include <mutex>

#include "tools/table/value.hpp"

namespace jacana::tools {

/// The position of the first key that is the same as `key`, or the number of keys if none is.
std::size_t scan_for(const Values& keys, const Value& key);

/// Finds a key among many without looking at them all. Threads may share it.
class KeyIndex {
 public:
  /// Fewer keys are quicker to scan.
  static constexpr std::size_t fewest_keys = 32;

  /// As `scan_for`. Every call must pass the same keys.
  std::size_t position_of(const Values& keys, const Value& key) const;

 private:
  mutable std::atomic<std::size_t> searches_ = 0;
  mutable std::once_flag filled_;
  /// Each key's hash and position, in order.
  mutable std::vector<std::pair<std::size_t, std::size_t>> entries_;
};

}  // namespace jacana::tools
