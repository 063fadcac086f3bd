#pragma once

#include <cstdint>
#include <string_view>

namespace jacana::ir {

/// What runs kernels on the CPU, narrowest first.
enum class Isa : std::uint8_t { portable, avx2, avx512 };

constexpr std::string_view to_string(Isa isa) {
  if (isa == Isa::portable) return "portable";
  return isa == Isa::avx2 ? "avx2" : "avx512";
}

/// The widest instruction set that this processor and its operating system support.
Isa widest_isa();

}  // namespace jacana::ir
