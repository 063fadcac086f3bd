#pragma once

#include <string_view>

#include "jacana/dtype.hpp"
#include "jacana/shape.hpp"

namespace jacana {

/// Does not overflow. An empty axis counts as one element, so that no product of some of the extents is
/// larger.
bool has_more_bytes(const Shape& shape, DType dtype, std::int64_t most);

/// For an operand as it is broadcast inside an operation: it is never stored, but the compiler counts its
/// bytes.
void check_countable(std::string_view operation, const Shape& shape, DType dtype);

}  // namespace jacana
