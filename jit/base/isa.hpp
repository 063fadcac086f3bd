#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace jacana::ir {

/// What runs kernels on the CPU, narrowest first.
enum class Isa : std::uint8_t { portable, neon, avx2, avx512 };
inline constexpr std::array all_isas = {Isa::portable, Isa::neon, Isa::avx2, Isa::avx512};

constexpr std::string_view to_string(Isa isa) {
  constexpr std::array names = {"portable", "neon", "avx2", "avx512"};
  return names.at(static_cast<int>(isa));
}

/// The widest instruction set that this processor and its operating system support.
Isa widest_isa();

inline bool can_run(Isa isa) { return isa == widest_isa() || (isa < widest_isa() && isa != Isa::neon); }

}  // namespace jacana::ir
