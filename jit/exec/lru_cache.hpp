#pragma once

#include <list>
#include <memory>
#include <unordered_map>

#include "jit/exec/mutex.hpp"
#include "jit/ir/hash.hpp"

namespace jacana::exec {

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
    recency_.splice(recency_.begin(), recency_, found->second.age);
    return found->second.value;
  }

  /// `more_words` is for a value that is larger than its key suggests.
  void insert(ir::Key key, std::shared_ptr<const T> value, std::size_t more_words = 0) {
    const std::scoped_lock lock(mutex_);
    const std::size_t words = weight(key) + more_words;
    const auto [entry, added] = entries_.try_emplace(std::move(key), Entry{std::move(value), {}, words});
    if (!added) return;
    recency_.push_front(&entry->first);
    entry->second.age = recency_.begin();
    words_ += words;
    while (words_ > most_words_ && recency_.size() > 1) {
      const auto oldest = entries_.find(*recency_.back());
      words_ -= oldest->second.words;
      entries_.erase(oldest);
      recency_.pop_back();
    }
  }

 private:
  struct Entry {
    std::shared_ptr<const T> value;
    std::list<const ir::Key*>::iterator age;
    std::size_t words;
  };

  /// Even the smallest entry holds a page of code.
  static std::size_t weight(const ir::Key& key) { return key.size() + 512; }

  Mutex mutex_;
  std::unordered_map<ir::Key, Entry, ir::KeyHash> entries_;
  std::list<const ir::Key*> recency_;
  std::size_t words_ = 0;
  std::size_t most_words_;
};

}  // namespace jacana::exec
