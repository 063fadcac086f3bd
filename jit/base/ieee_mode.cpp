#include "jit/base/ieee_mode.hpp"

#ifdef __x86_64__
#include <xmmintrin.h>
#else
#include <cfenv>
#endif

namespace jacana::base {
namespace {

#ifdef __x86_64__
/// MXCSR, whose low bits are the exception flags.
constexpr std::uint64_t control_bits = 0xffc0;
constexpr std::uint64_t ieee_control = 0x1f80;
std::uint64_t read_mode() { return _mm_getcsr(); }
void write_mode(std::uint64_t mode) { _mm_setcsr(static_cast<unsigned>(mode)); }
#elif defined(__aarch64__)
/// FPCR, where each bit that is set departs from IEEE 754's defaults.
constexpr std::uint64_t control_bits = ~std::uint64_t{0};
constexpr std::uint64_t ieee_control = 0;
std::uint64_t read_mode() {
  std::uint64_t mode = 0;
  asm volatile("mrs %0, fpcr" : "=r"(mode));
  return mode;
}
void write_mode(std::uint64_t mode) { asm volatile("msr fpcr, %0" : : "r"(mode)); }
#else
/// Standard C++ reaches the rounding alone.
constexpr std::uint64_t control_bits = ~std::uint64_t{0};
constexpr std::uint64_t ieee_control = FE_TONEAREST;
std::uint64_t read_mode() { return std::fegetround(); }
void write_mode(std::uint64_t mode) { std::fesetround(static_cast<int>(mode)); }
#endif

}  // namespace

// Writing the register is slow, and it is almost always right already.
IeeeMode::IeeeMode() : saved_(read_mode()) {
  if ((saved_ & control_bits) != ieee_control) write_mode(ieee_control);
}

IeeeMode::~IeeeMode() {
  if ((saved_ & control_bits) != ieee_control) write_mode(saved_);
}

}  // namespace jacana::base
