#include "tools/table/key_index.hpp"

#include <algorithm>

namespace jacana::tools {
namespace {

/// Keys that are the same have the same hash. The rarer kinds all have 0.
std::size_t hash_of(const Value& key) {
  if (const auto* text = key.get<std::string>()) return std::hash<std::string>()(*text);
  if (const auto* integer = key.get<std::int64_t>()) return *integer;
  if (const auto* real = key.get<double>()) return std::hash<double>()(*real);
  std::size_t hash = 0;
  if (const auto* container = key.get<ContainerPtr>()) {
    for (const Value& item : (*container)->items) hash = (hash * 1'000'003) + hash_of(item);
  }
  return hash;
}

}  // namespace

std::size_t scan_for(const Values& keys, const Value& key) {
  return std::ranges::find_if(keys, [&](const Value& own) { return own.same_as(key); }) - keys.begin();
}

void KeyIndex::fill(const Values& keys) const {
  const std::scoped_lock lock(filling_);
  if (filled_) return;
  decltype(positions_) all(keys.size());
  for (const Value& own : keys) all.emplace(hash_of(own), all.size());
  positions_ = std::move(all);
  filled_ = true;
}

std::size_t KeyIndex::position_of(const Values& keys, const Value& key) const {
  // Most dicts are searched too seldom to repay the hashing.
  constexpr std::size_t scans = 16;
  if (searches_++ < scans) return scan_for(keys, key);
  if (!filled_) fill(keys);
  std::size_t first = keys.size();
  for (auto [at, end] = positions_.equal_range(hash_of(key)); at != end; ++at) {
    if (at->second < first && keys[at->second].same_as(key)) first = at->second;
  }
  return first;
}

void KeyIndex::add(const Value& key, std::size_t position) {
  if (!positions_.empty()) positions_.emplace(hash_of(key), position);
}

}  // namespace jacana::tools
