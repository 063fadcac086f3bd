#pragma once

#include <stdexcept>
#include <utility>

#include "jit/base/hash.hpp"

namespace jacana::ir {

/// A hash map that only grows, for the compiler's tables. Its entries lie in the order of their arrival,
/// which is about the order in which passes want them, and are freed in it. With a node for each entry,
/// tables that outgrow the cache made the time for an operation three times as long.
template <class Key, class Value, class Hash = std::hash<Key>>
class FlatMap {
 public:
  /// The value for `key`, until the next insertion, and whether it is the one given here.
  std::pair<Value&, bool> try_emplace(Key key, Value value) {
    if (2 * entries_.size() >= slots_.size()) grow();
    const std::uint32_t hash = hash_of(key);
    Slot& slot = slots_[position_of(key, hash)];
    if (slot.entry >= 0) return {entries_[slot.entry].second, false};
    entries_.emplace_back(std::move(key), std::move(value));
    slot = {hash, static_cast<std::int32_t>(entries_.size()) - 1};
    return {entries_.back().second, true};
  }

  const Value* find(const Key& key) const {
    const std::int32_t entry = slots_.empty() ? -1 : slots_[position_of(key, hash_of(key))].entry;
    return entry < 0 ? nullptr : &entries_[entry].second;
  }

  const Value& at(const Key& key) const {
    if (const Value* found = find(key)) return *found;
    throw std::logic_error("a table of the compiler lacks an entry");
  }

 private:
  struct Slot {
    std::uint32_t hash = 0;
    std::int32_t entry = -1;
  };

  static std::uint32_t hash_of(const Key& key) {
    return hash_step(0, static_cast<std::int64_t>(Hash()(key))) >> 32;
  }

  std::size_t position_of(const Key& key, std::uint32_t hash) const {
    for (std::size_t position = hash;; ++position) {
      position &= slots_.size() - 1;
      const Slot& slot = slots_[position];
      if (slot.entry < 0 || (slot.hash == hash && entries_[slot.entry].first == key)) return position;
    }
  }

  void grow() {
    std::vector<Slot> wider(slots_.empty() ? 64 : 4 * slots_.size());
    for (const Slot& slot : slots_) {
      if (slot.entry < 0) continue;
      std::size_t position = slot.hash & (wider.size() - 1);
      while (wider[position].entry >= 0) position = (position + 1) & (wider.size() - 1);
      wider[position] = slot;
    }
    slots_ = std::move(wider);
  }

  std::vector<std::pair<Key, Value>> entries_;
  std::vector<Slot> slots_;
};

}  // namespace jacana::ir
