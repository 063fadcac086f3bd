#pragma once

#include <cstdint>

/// Half precision on the host. Narrowing rounds once, to nearest even.
namespace jacana::ir {

std::uint16_t to_float16_bits(double value);
std::uint16_t to_bfloat16_bits(double value);
float from_float16_bits(std::uint16_t bits);
float from_bfloat16_bits(std::uint16_t bits);

}  // namespace jacana::ir
