#include <fmt/core.h>
#include <xmmintrin.h>

#include <bit>
#include <cmath>
#include <random>

#include "tests/gpu/stand_in_tests/support.hpp"

namespace jacana::test_gpu {
namespace {

/// A function of `a`, `b` and `c`: CUDA C++ that gives its result, and the host's way to it.
template <class T>
struct Case {
  const char* device;
  T (*host)(T a, T b, T c);
};

#define AS(device, ...)                                                                                     \
  Case<T> {                                                                                                 \
    device, []([[maybe_unused]] T a, [[maybe_unused]] T b, [[maybe_unused]] T c) { return T(__VA_ARGS__); } \
  }
#define SAME(...) AS(#__VA_ARGS__, __VA_ARGS__)

template <class T>
std::vector<T> edge_values() {
  using Limits = std::numeric_limits<T>;
  std::vector<T> values{0, 1, T(-1), 2, 31, Limits::min(), Limits::max(), Limits::lowest()};
  if constexpr (std::is_floating_point_v<T>) {
    values.insert(values.end(), {-0.0, 0.5, -2.5, 65520, 0x1p-25, 0x1p31, 0x1p63, Limits::denorm_min(),
                                 Limits::infinity(), -Limits::infinity(), Limits::quiet_NaN()});
  }
  return values;
}

/// Triples: every pair of edge values, then random ones. Their number leaves the last warp partly idle.
template <class T>
std::vector<T> draw_triples(size_t count) {
  std::mt19937_64 random(1);
  const std::vector<T> edges = edge_values<T>();
  std::vector<T> values;
  for (const T a : edges) {
    for (const T b : edges) values.insert(values.end(), {a, b, edges[random() % edges.size()]});
  }
  while (values.size() < 3 * count) {
    const int64_t bits = static_cast<int64_t>(random()) >> random() % 64;
    const int exponent = std::is_floating_point_v<T> ? static_cast<int>(random() % 80) : 0;
    values.push_back(exponent == 0 ? static_cast<T>(bits) : static_cast<T>(std::ldexp(bits, -exponent)));
  }
  return values;
}

template <class T>
bool identical(T a, T b) {
  return a == b ? std::signbit(a) == std::signbit(b) : std::isnan(a) && std::isnan(b);
}

template <class T>
void check_cases(const char* type, const std::vector<Case<T>>& cases) {
  constexpr size_t count = 1003;
  const Context context;
  std::string body =
      fmt::format("if (i >= {}) return; const T a = x[3 * i], b = x[3 * i + 1], c = x[3 * i + 2];", count);
  for (size_t index = 0; index < cases.size(); ++index) {
    body += fmt::format("y[{} + i] = T({});\n", index * count, cases[index].device);
  }
  const std::string prelude = fmt::format("using T = {};", type) + R"(
    #define VIA(half, name, type, kind) \
      __device__ float name(type x) { \
        unsigned short h; float y; \
        asm("cvt.rn." half : "=h"(h) : kind(x)); \
        asm("cvt.f32.f16 %0, %1;" : "=f"(y) : "h"(h)); \
        return y; \
      }
    VIA("f16.f32 %0, %1;", via_half, float, "f")
    VIA("f16.f64 %0, %1;", via_half, double, "d")
    VIA("f16.s64 %0, %1;", via_half, long, "l")
    #define WORDS(text) [&] { unsigned r; asm(text : "=r"(r) : "r"(a), "r"(b), "r"(c)); return r; }())";
  const std::vector<T> x = draw_triples<T>(count);
  const CUdeviceptr y = allocate(cases.size() * count * sizeof(T));
  REQUIRE(run(make_kernel("const T* x, T* y", body, prelude), 4, 256, {upload(x), y}) == CUDA_SUCCESS);
  const std::vector<T> results = download<T>(y, cases.size() * count);
  for (size_t index = 0; index < results.size(); ++index) {
    const auto& [device, host] = cases[index / count];
    const T* triple = &x[index % count * 3];
    const T expected = host(triple[0], triple[1], triple[2]);
    if (identical(results[index], expected)) continue;
    FAIL(fmt::format("{} {} of {}, {}, {} is {}, not {}", type, device, triple[0], triple[1], triple[2],
                     results[index], expected));
  }
}

long double round_to_half(long double value) {
  if (value == 0 || !std::isfinite(value)) return value;
  const int unit = std::max(std::ilogb(value), -14) - 10;
  const long double rounded = std::ldexp(std::rint(std::ldexp(value, -unit)), unit);
  return std::abs(rounded) > 65504 ? std::copysign(INFINITY, value) : rounded;
}

template <class T>
std::vector<Case<T>> integer_cases() {
  return {SAME(a + b),
          SAME(a - b),
          SAME(-a),
          SAME(a * b),
          SAME(a * b + c),
          SAME(~a & b),
          SAME((a | b) ^ c),
          SAME(b == 0 || b == T(-1) ? 0 : a / b),
          SAME(c == 0 || c == T(-1) ? 0 : a % c),
          SAME(a / 7),
          SAME(a % 100),
          SAME(a << (b & 7)),
          SAME(a >> (b & 7)),
          SAME(a >> 3 & 15),
          SAME(a < b ? a : b),
          SAME(a > c ? a : c),
          SAME(a <= b ? c : a),
          SAME((a >= b) != (b == c)),
          SAME(a > 0 ? a : -a),
          SAME((signed char)a + (unsigned short)b),
          SAME((long)a * (long)b >> 20),
          SAME((float)a > (float)b),
          SAME((double)a * 0.25)};
}

template <class T>
std::vector<Case<T>> floating_cases() {
  using std::ceil, std::copysign, std::fabs, std::floor, std::fma, std::fmod, std::rint, std::round,
      std::sqrt, std::trunc;
  return {SAME(a + b),
          SAME(a - b),
          SAME(a * b + c),
          SAME(a / b),
          SAME(1 / a),
          SAME(-a),
          SAME(fabs(a)),
          SAME(sqrt(a)),
          SAME(fma(a, b, c)),
          SAME(floor(a)),
          SAME(ceil(a)),
          SAME(rint(a)),
          SAME(trunc(a)),
          SAME(round(a)),
          SAME(copysign(a, b == b ? b : c == 0)),
          SAME(a < b),
          SAME(!(a <= b)),
          SAME(a != b),
          SAME(a == c),
          SAME(a >= b ? b : c),
          SAME(a != a || b != b),
          SAME((float)a),
          SAME((double)a * 0.1),
          AS("fmin(a, b)", a == b ? (std::signbit(a) ? a : b) : std::fmin(a, b)),
          AS("fmax(a, b)", a == b ? (std::signbit(a) ? b : a) : std::fmax(a, b)),
          AS("__float2int_rz(a)", a != a ? 0 : (long)std::clamp<double>((float)a, INT32_MIN, INT32_MAX)),
          AS("__double2ull_rd(b)",
             b != b ? 0x1p63L : floor(std::clamp<long double>(b + 0, 0, UINT64_MAX)) + 0.0L),
          AS("via_half(a)", round_to_half(a))};
}

TEST_CASE("integer arithmetic equals the host's", "[stand-in]") {
  check_cases("signed char", integer_cases<int8_t>());
  check_cases("unsigned short", integer_cases<uint16_t>());
  check_cases("int", integer_cases<int32_t>());
  check_cases("unsigned", integer_cases<uint32_t>());
  check_cases("long", integer_cases<int64_t>());
  check_cases("unsigned long", integer_cases<uint64_t>());
}

TEST_CASE("floating-point arithmetic equals the host's", "[stand-in]") {
  check_cases("float", floating_cases<float>());
  check_cases("double", floating_cases<double>());
}

TEST_CASE("operations on bits follow their definitions", "[stand-in]") {
  using T = uint32_t;
  check_cases<T>(
      "unsigned",
      {AS("__popc(a)", std::popcount(a)), AS("__clz(a)", std::countl_zero(a)),
       AS("__ffs(a)", a == 0 ? 0 : std::countr_zero(a) + 1),
       AS("__brev(a) >> (b & 31) & 1", a >> (31 - (b & 31)) & 1),
       AS("__funnelshift_l(a, a, b)", std::rotl(a, b & 31)),
       AS("__funnelshift_rc(a, b, c)", c >= 32 ? b : (uint64_t{b} << 32 | a) >> c),
       AS("__byte_perm(a, b, 0x4703)", a >> 24 | (a & 255) << 8 | b >> 24 << 16 | b << 24),
       AS(R"(WORDS("{.reg .pred p; setp.lt.u32 p, %1, %2; xor.pred p, p, -1; selp.u32 %0, 1, 0, p;}"))",
          a >= b),
       AS("__umulhi(a, b)", uint64_t{a} * b >> 32),
       AS(R"(WORDS("lop3.b32 %0, %1, %2, %3, 0xCA;"))", (a & b) | (~a & c)),
       AS(R"(WORDS("bfi.b32 %0, %1, %2, 4, 8;"))", (b & ~0xFF0U) | (a & 255) << 4),
       AS(R"(WORDS("bfe.s32 %0, %1, 8, 8;"))", (int8_t)(a >> 8)),
       AS(R"(WORDS("bfe.u32 %0, %1, 28, 8;"))", a >> 28),
       AS(R"(WORDS("bmsk.wrap.b32 %0, %1, %2;"))", ((1U << (b & 31)) - 1) << (a & 31)),
       AS(R"(WORDS("shl.b32 %0, %1, %2;"))", b < 32 ? a << b : 0),
       AS(R"(WORDS("cvt.sat.u8.s32 %0, %1;"))", std::clamp((int)a, 0, 255))});
}

TEST_CASE("wide integers convert with one rounding", "[stand-in]") {
  using T = int64_t;
  check_cases<T>("long",
                 {AS("__float_as_int(via_half(a))", std::bit_cast<int>((float)round_to_half(a))),
                  AS("__float_as_int(a)", std::bit_cast<int>((float)a)),
                  AS("__double_as_longlong((unsigned long)a)", std::bit_cast<T>((double)(uint64_t)a)),
                  AS("(long)__ll2float_rz(a & 0xFFFFFFFF | 0x80000000)", (a & 0xFFFFFF00) | 0x80000000),
                  AS("__mul64hi(a, b)", (__int128)a * b >> 64)});
}

TEST_CASE("the caller's floating-point mode neither matters nor changes", "[stand-in]") {
  const Context context;
  const CUfunction kernel =
      make_kernel("float* x", "x[0] = 1 / x[0]; x[1] = x[1] / 2; x[2] = __fdiv_rd(1, x[2]);");
  const CUdeviceptr x = upload<float>({3, 0x1p-140F, 3});
  const unsigned usual = _mm_getcsr();
  const unsigned flushing = usual | _MM_FLUSH_ZERO_ON | _MM_ROUND_TOWARD_ZERO | 0x40;
  _mm_setcsr(flushing);
  const CUresult result = run(kernel, 1, 1, {x});
  const unsigned afterwards = _mm_getcsr();
  _mm_setcsr(usual);
  REQUIRE(result == CUDA_SUCCESS);
  CHECK((afterwards | _MM_EXCEPT_MASK) == (flushing | _MM_EXCEPT_MASK));
  CHECK(download<float>(x, 3) == std::vector{0x1.555556p-2F, 0x1p-141F, 0x1.555554p-2F});
}

}  // namespace
}  // namespace jacana::test_gpu
