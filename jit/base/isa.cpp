#include "jit/base/isa.hpp"

#include <asmjit/core.h>

namespace jacana::ir {

Isa widest_isa() {
#ifdef __x86_64__
  // asmjit reports an extension only if the operating system saves its registers.
  static const auto& cpu = asmjit::CpuInfo::host().features().x86();
  if (!cpu.hasAVX2() || !cpu.hasFMA() || !cpu.hasF16C()) return Isa::portable;
  const bool has_avx512 = cpu.hasAVX512_F() && cpu.hasAVX512_DQ() && cpu.hasAVX512_BW() && cpu.hasAVX512_VL();
  return has_avx512 ? Isa::avx512 : Isa::avx2;
#elif defined(__aarch64__) && defined(__AARCH64EL__)
  return Isa::neon;
#else
  return Isa::portable;
#endif
}

}  // namespace jacana::ir
