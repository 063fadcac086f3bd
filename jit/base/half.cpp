#include "jit/base/half.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace jacana::ir {
namespace {

std::uint16_t narrow_bits(double value, int fraction_bits) {
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int infinity = (2 * bias + 1) << fraction_bits;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  if (std::isnan(value)) return static_cast<std::uint16_t>(sign | infinity | (1 << (fraction_bits - 1)));
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  if (exponent > bias) return static_cast<std::uint16_t>(sign | infinity);
  const double scaled = std::ldexp(std::abs(value), fraction_bits - exponent);
  int significand = static_cast<int>(scaled);
  const double rest = scaled - significand;
  if (rest > 0.5 || (rest == 0.5 && significand % 2 == 1)) ++significand;
  // The leading bit adds one to the exponent field, and a carry out of the fraction another.
  return static_cast<std::uint16_t>(sign | (((exponent + bias - 1) << fraction_bits) + significand));
}

}  // namespace

std::uint16_t to_float16_bits(double value) { return narrow_bits(value, 10); }

std::uint16_t to_bfloat16_bits(double value) { return narrow_bits(value, 7); }

float from_float16_bits(std::uint16_t bits) {
  const std::uint32_t exponent = (bits >> 10) & 31U;
  const std::uint32_t fraction = bits & 1023U;
  const std::uint32_t wide_exponent = exponent == 31 ? 255 : exponent + 112;
  const float size = exponent == 0 ? static_cast<float>(fraction) * 0x1p-24F
                                   : std::bit_cast<float>((wide_exponent << 23) | (fraction << 13));
  return (bits & 0x8000) != 0 ? -size : size;
}

float from_bfloat16_bits(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

}  // namespace jacana::ir
