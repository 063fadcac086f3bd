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

}  // namespace

bool decode_integer(Decoder& d) {
  if (!d.type().is_integer()) return false;
  return with_type<uint16_t, uint32_t, uint64_t>(d.type().untyped(),
                                                 [&]<class T>(T) { return ignoring_sign<T>(d); }) ||
         with_type<uint16_t, uint32_t, uint64_t, int16_t, int32_t, int64_t>(
             d.type(), [&]<class T>(T) { return minding_sign<T>(d); });
}

}  // namespace jacana::test_gpu
