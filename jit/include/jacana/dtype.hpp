#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace jacana {

/// The type of a tensor's elements. Unscoped, so that programs write `jacana::float32`.
enum DType : std::uint8_t {
  bool_,
  int8,
  int16,
  int32,
  int64,
  uint8,
  uint16,
  uint32,
  uint64,
  float16,
  bfloat16,
  float32,
  float64,
  complex64,
  complex128,
};

inline constexpr std::array all_dtypes = {bool_,    int8,    int16,   int32,     int64,
                                          uint8,    uint16,  uint32,  uint64,    float16,
                                          bfloat16, float32, float64, complex64, complex128};

constexpr bool is_signed_integer(DType dtype) { return dtype >= int8 && dtype <= int64; }
constexpr bool is_unsigned_integer(DType dtype) { return dtype >= uint8 && dtype <= uint64; }
constexpr bool is_integer(DType dtype) { return dtype >= int8 && dtype <= uint64; }
constexpr bool is_half(DType dtype) { return dtype == float16 || dtype == bfloat16; }
/// Real floating point, half precision included.
constexpr bool is_floating(DType dtype) { return dtype >= float16 && dtype <= float64; }
constexpr bool is_complex(DType dtype) { return dtype >= complex64; }
/// Floating or complex: the dtypes that have derivatives.
constexpr bool is_inexact(DType dtype) { return dtype >= float16; }

/// The dtype of a complex number's parts; any other dtype is its own.
constexpr DType real_dtype(DType dtype) {
  if (dtype == complex64) return float32;
  return dtype == complex128 ? float64 : dtype;
}

/// Bytes per element.
constexpr std::int64_t itemsize(DType dtype) {
  constexpr std::array<std::int64_t, all_dtypes.size()> sizes = {1, 1, 2, 4, 8, 1, 2, 4,
                                                                 8, 2, 2, 4, 8, 8, 16};
  return sizes[dtype];
}

/// NumPy's name: "bool", "float32" and so on.
constexpr std::string_view to_string(DType dtype) {
  constexpr std::array<std::string_view, all_dtypes.size()> names = {
      "bool",   "int8",    "int16",    "int32",   "int64",   "uint8",     "uint16",    "uint32",
      "uint64", "float16", "bfloat16", "float32", "float64", "complex64", "complex128"};
  return names[dtype];
}

}  // namespace jacana
