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

std::size_t KeyIndex::position_of(const Values& keys, const Value& key) const {
  // Most dicts are searched too seldom to repay the sorting.
  constexpr std::size_t scans = 16;
  if (searches_++ < scans) return scan_for(keys, key);
  std::call_once(filled_, [&] {
    entries_.reserve(keys.size());
    for (const Value& own : keys) entries_.emplace_back(hash_of(own), entries_.size());
    std::ranges::sort(entries_);
  });
  const auto hash_in = [](const auto& entry) { return entry.first; };
  for (const auto& [hash, position] : std::ranges::equal_range(entries_, hash_of(key), {}, hash_in)) {
    if (keys[position].same_as(key)) return position;
  }
  return keys.size();
}

}  // namespace jacana::tools
