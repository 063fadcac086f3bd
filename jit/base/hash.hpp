#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

namespace jacana::ir {

constexpr std::uint64_t hash_step(std::uint64_t hash, std::int64_t word) {
  const std::uint64_t mixed = (hash ^ static_cast<std::uint64_t>(word)) * 0x9e3779b97f4a7c15U;
  return mixed ^ (mixed >> 29);
}

/// A full encoding of something. Tables compare all of it, so a collision costs time and nothing else.
using Key = std::vector<std::int64_t>;

struct KeyHash {
  std::size_t operator()(const Key& key) const {
    std::uint64_t hash = key.size();
    for (const std::int64_t word : key) hash = hash_step(hash, word);
    return hash;
  }
};

}  // namespace jacana::ir
