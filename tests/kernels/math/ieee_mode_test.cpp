#include "jit/base/ieee_mode.hpp"

#include <cfenv>

#ifdef __x86_64__
#include <xmmintrin.h>
#endif

#include "tests/support/catch.hpp"

namespace jacana {
namespace {

#if defined(__x86_64__) || defined(__aarch64__)
/// As a library that was linked with -ffast-math does to the whole process.
void flush_subnormals() {
#ifdef __x86_64__
  _mm_setcsr(_mm_getcsr() | 0x8040);
#else
  asm volatile("msr fpcr, %0" : : "r"(std::uint64_t{1} << 24));
#endif
}

[[gnu::noinline]] double product(double a, double b) {
  const volatile double result = a * b;
  return result;
}

TEST_CASE("subnormals are kept whatever the host has chosen, and its choice comes back", "[mode]") {
  std::fenv_t original;
  std::fegetenv(&original);
  flush_subnormals();
  double inside = 0;
  {
    const base::IeeeMode mode;
    inside = product(0x1p-1022, 0.5);
  }
  const double after = product(0x1p-1022, 0.5);
  std::fesetenv(&original);
  CHECK(inside == 0x1p-1023);
  CHECK(after == 0);
}
#endif

}  // namespace
}  // namespace jacana
