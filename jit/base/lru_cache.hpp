#pragma once

#include <algorithm>
#include <atomic>
#include <list>
#include <memory>
#include <unordered_map>

#include "jit/base/hash.hpp"
#include "jit/base/mutex.hpp"

namespace jacana::base {

/// Tests lower it, to make all caches evict.
inline std::atomic<std::size_t> most_words_in_any_cache = SIZE_MAX;

/// Forgets the least recently used entries once its keys, whose length stands for the size of their values,
/// hold too many words. Threads may share it. A value lives on while someone uses it.
template <class T>
class LruCache {
 public:
  explicit LruCache(std::size_t most_words) : most_words_(most_words) {}

  std::shared_ptr<const T> find(const ir::Key& key) {
    const std::scoped_lock lock(mutex_);
    const auto found = entries_.find(key);
    if (found == entries_.end()) return nullptr;
    recency_.splice(recency_.begin(), recency_, found->second);
    return found->second->value;
  }

  /// `more_words` is for a value that is larger than its key suggests. If it throws, nothing has changed.
  void insert(ir::Key key, std::shared_ptr<const T> value, std::size_t more_words = 0) {
    // Holds the new entry, and then the forgotten ones. They are freed after the lock is, since the owner of
    // some memory in them may need a lock of its own.
    std::list<Entry> outside;
    outside.push_back({std::move(value), weight(key) + more_words});
    const std::scoped_lock lock(mutex_);
    const auto [place, added] = entries_.try_emplace(std::move(key), outside.begin());
    if (!added) return;
    outside.front().key = &place->first;
    words_ += outside.front().words;
    recency_.splice(recency_.begin(), outside);
    const std::size_t most_words = std::min(most_words_, most_words_in_any_cache.load());
    while (words_ > most_words && recency_.size() > 1) {
      words_ -= recency_.back().words;
      entries_.erase(entries_.find(*recency_.back().key));
      outside.splice(outside.end(), recency_, std::prev(recency_.end()));
    }
  }

 private:
  struct Entry {
    std::shared_ptr<const T> value;
    std::size_t words;
    const ir::Key* key = nullptr;
  };

  /// Even the smallest entry holds a page of code.
  static std::size_t weight(const ir::Key& key) { return key.size() + 512; }

  Mutex mutex_;
  std::unordered_map<ir::Key, typename std::list<Entry>::iterator, ir::KeyHash> entries_;
  /// The latest first.
  std::list<Entry> recency_;
  std::size_t words_ = 0;
  std::size_t most_words_;
};

}  // namespace jacana::base
