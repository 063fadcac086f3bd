// Compiled with -fwrapv, so signed arithmetic wraps as on a GPU.
#include "tests/gpu/stand_in/ptx/decoder.hpp"

namespace jacana::test_gpu {
namespace {

template <class T, class Signed, class Unsigned>
using LikeSigned = std::conditional_t<std::is_signed_v<T>, Signed, Unsigned>;

template <class T>
using Twice = std::conditional_t<sizeof(T) == 2, LikeSigned<T, int32_t, uint32_t>,
                                 std::conditional_t<sizeof(T) == 4, LikeSigned<T, int64_t, uint64_t>,
                                                    LikeSigned<T, __int128, unsigned __int128>>>;

template <class T>
T high_product(T a, T b) {
  return Twice<T>{a} * b >> width_of<T>;
}

template <class T>
bool ignoring_sign(Decoder& d) {
  if (d.is("add")) return d.map([](T a, T b) -> T { return a + b; });
  if (d.is("sub")) return d.map([](T a, T b) -> T { return a - b; });
  if (d.is("neg")) return d.map([](T a) -> T { return -a; });
  if (d.is("mul") && d.take("lo")) return d.map([](T a, T b) -> T { return a * b; });
  if (d.is("mad") && d.take("lo")) return d.map([](T a, T b, T c) -> T { return a * b + c; });
  return false;
}

template <class T>
bool minding_sign(Decoder& d) {
  constexpr bool is_signed = std::is_signed_v<T>;
  if (d.is("min")) return d.map([](T a, T b) { return a < b ? a : b; });
  if (d.is("max")) return d.map([](T a, T b) { return a < b ? b : a; });
  if (d.is("mul") && d.take("hi")) return d.map([](T a, T b) { return high_product(a, b); });
  if (d.is("mad") && d.take("hi")) return d.map([](T a, T b, T c) -> T { return high_product(a, b) + c; });
  if constexpr (sizeof(T) < 8) {
    using Wide = Twice<T>;
    if (d.is("mul") && d.take("wide")) return d.map([](T a, T b) { return Wide{a} * b; });
    if (d.is("mad") && d.take("wide")) return d.map([](T a, T b, Wide c) { return Wide{a} * b + c; });
  }
  if constexpr (is_signed) {
    if (d.is("abs")) return d.map([](T a) -> T { return a < 0 ? -a : a; });
  }
  // Dividing by zero gives an unspecified value, so give one that no test expects.
  constexpr T unspecified = static_cast<T>(0x5A5A5A5A5A5A5A5A);
  if (d.is("div")) {
    return d.map([](T a, T b) -> T { return b == 0 ? unspecified : is_signed && b == T(-1) ? -a : a / b; });
  }
  if (d.is("rem")) {
    return d.map([](T a, T b) -> T { return b == 0 ? unspecified : is_signed && b == T(-1) ? 0 : a % b; });
  }
  return false;
}

/// `sum` plus the products of the parts of `a`, of `bits` each, with the bytes of `b` from `first` on.
template <bool signed_a, bool signed_b>
uint32_t dot_product(uint32_t a, int bits, uint32_t b, int first, uint32_t sum) {
  const auto part = [](uint32_t word, int start, int width, bool is_signed) {
    const uint32_t top = word << (32 - start - width);
    return is_signed ? static_cast<uint32_t>(static_cast<int32_t>(top) >> (32 - width)) : top >> (32 - width);
  };
  for (int i = 0; i * bits < 32; ++i)
    sum += part(a, i * bits, bits, signed_a) * part(b, 8 * (first + i), 8, signed_b);
  return sum;
}

template <class A, class B>
bool dot_products(Decoder& d) {
  using T = uint32_t;
  static constexpr auto dot = dot_product<std::is_signed_v<A>, std::is_signed_v<B>>;
  if (d.is("dp4a")) return d.map([](T a, T b, T c) { return dot(a, 8, b, 0, c); });
  if (d.take("lo")) return d.map([](T a, T b, T c) { return dot(a, 16, b, 0, c); });
  return d.take("hi") && d.map([](T a, T b, T c) { return dot(a, 16, b, 2, c); });
}

}  // namespace

bool decode_integer(Decoder& d) {
  if (d.is("dp4a") || d.is("dp2a")) {
    return with_type<uint32_t, int32_t>(d.first_type(), [&]<class A>(A) {
      return with_type<uint32_t, int32_t>(d.type(), [&]<class B>(B) { return dot_products<A, B>(d); });
    });
  }
  if (!d.type().is_integer()) return false;
  return with_type<uint16_t, uint32_t, uint64_t>(d.type().untyped(),
                                                 [&]<class T>(T) { return ignoring_sign<T>(d); }) ||
         with_type<uint16_t, uint32_t, uint64_t, int16_t, int32_t, int64_t>(
             d.type(), [&]<class T>(T) { return minding_sign<T>(d); });
}

}  // namespace jacana::test_gpu
