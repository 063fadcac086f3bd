#include "runtime/core/byte_count.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "jacana/error.hpp"

namespace jacana {

bool has_more_bytes(const Shape& shape, DType dtype, std::int64_t most) {
  std::int64_t bytes = itemsize(dtype);
  for (const std::int64_t extent : shape) {
    if (__builtin_mul_overflow(bytes, std::max<std::int64_t>(extent, 1), &bytes)) return true;
  }
  return bytes > most;
}

void check_countable(std::string_view operation, const Shape& shape, DType dtype) {
  if (!has_more_bytes(shape, dtype, std::numeric_limits<std::int64_t>::max())) return;
  throw MemoryError(
      fmt::format("{}: an operand would be broadcast to {}, past 2^63 bytes. Use a smaller batch.", operation,
                  to_string(shape)));
}

}  // namespace jacana
