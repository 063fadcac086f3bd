#pragma once

#include "jacana/dtype.hpp"

namespace jacana {

struct FloatInfo {
  int bits = 0;
  double eps = 0;  ///< The gap between 1 and the next number.
  double max = 0;
  double min = 0;
  double smallest_normal = 0;
  DType dtype = float64;
};
/// Of a complex dtype, that of its parts.
FloatInfo finfo(DType dtype);

struct IntegerInfo {
  int bits = 0;
  std::uint64_t max = 0;
  std::int64_t min = 0;
  DType dtype = int64;
};
IntegerInfo iinfo(DType dtype);

/// Whether the standard's promotion takes `from` to `to`. It never goes between bools, integers and floats.
bool can_cast(DType from, DType to);

/// `kind` is "bool", "signed integer", "unsigned integer", "integral", "real floating", "complex floating"
/// or "numeric".
bool isdtype(DType dtype, std::string_view kind);

}  // namespace jacana
