#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace jacana {

/// Extents, outermost first. Elements are stored in row-major order.
using Shape = std::vector<std::int64_t>;

/// The most axes that a tensor may have.
inline constexpr int max_rank = 64;

inline std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t extent : shape) count *= extent;
  return count;
}

/// As Python prints a tuple: "()", "(3,)", "(2, 3)".
std::string to_string(const Shape& shape);

}  // namespace jacana
