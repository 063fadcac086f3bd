#include <algorithm>

#include "tests/gpu/stand_in/ptx/decoder.hpp"

namespace jacana::test_gpu {
namespace {

template <class T>
T shift_left(T bits, uint32_t count) {
  return count < width_of<T> ? bits << count : 0;
}

template <class T>
T shift_right(T bits, uint32_t count) {
  if constexpr (std::is_signed_v<T>) return bits >> std::min(count, width_of<T> - 1);
  return count < width_of<T> ? bits >> count : 0;
}

/// Ones from `start` on, as far as they fit.
template <class T>
T field_mask(uint32_t start, uint32_t length) {
  return shift_left<T>(shift_left<T>(1, length) - 1, start);
}

template <class T>
T extract_field(T bits, uint32_t start, uint32_t length) {
  if (length == 0) return 0;
  const uint32_t spare = width_of<T> - std::min(length, width_of<T>);
  return static_cast<T>(shift_right(bits, start) << spare) >> spare;
}

template <class T>
uint32_t highest_bit(T value) {
  if constexpr (std::is_signed_v<T>) value = value < 0 ? ~value : value;
  return std::bit_width(static_cast<std::make_unsigned_t<T>>(value)) - 1;
}

template <class T>
T reverse_bits(T bits) {
  T reversed = 0;
  for (unsigned bit = 0; bit < width_of<T>; ++bit) reversed = reversed << 1 | (bits >> bit & 1);
  return reversed;
}

uint64_t join(uint32_t low, uint32_t high) { return uint64_t{high} << 32 | low; }

uint32_t permute_bytes(uint32_t low, uint32_t high, uint32_t selectors) {
  uint32_t result = 0;
  for (unsigned index = 0; index < 4; ++index) {
    const uint32_t selector = selectors >> 4 * index;
    const uint32_t byte = join(low, high) >> 8 * (selector & 7) & 0xFF;
    result |= ((selector & 8) != 0 ? (byte >> 7) * 0xFF : byte) << 8 * index;
  }
  return result;
}

uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
  for (unsigned row = 0; row < 8; ++row) {
    result |= -(table >> row & 1) & (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

template <bool clamp>
uint32_t limit(uint32_t count) {
  return clamp ? std::min(count, 32U) : count & 31;
}

template <bool clamp>
bool with_limited_counts(Decoder& d) {
  using T = uint32_t;
  if (d.is("bmsk"))
    return d.map([](T at, T size) { return field_mask<T>(limit<clamp>(at), limit<clamp>(size)); });
  if (!d.is("shf")) return false;
  if (d.take("l"))
    return d.map([](T a, T b, T count) -> T { return join(a, b) << limit<clamp>(count) >> 32; });
  return d.take("r") && d.map([](T a, T b, T count) -> T { return join(a, b) >> limit<clamp>(count); });
}

bool on_words(Decoder& d) {
  using T = uint32_t;
  if (d.is("prmt")) return d.map([](T a, T b, T selectors) { return permute_bytes(a, b, selectors); });
  if (d.is("lop3")) return d.map([](T a, T b, T c, T table) { return look_up(a, b, c, table); });
  if (d.take("clamp")) return with_limited_counts<true>(d);
  return d.take("wrap") && with_limited_counts<false>(d);
}

template <class T>
bool logic(Decoder& d) {
  if (d.is("and")) return d.map([](T a, T b) -> T { return a & b; });
  if (d.is("or")) return d.map([](T a, T b) -> T { return a | b; });
  if (d.is("xor")) return d.map([](T a, T b) -> T { return a ^ b; });
  if (d.is("not")) return d.map([](T a) -> T { return a ^ std::numeric_limits<T>::max(); });
  return false;
}

template <class T>
bool shifts_and_fields(Decoder& d) {
  using Count = uint32_t;
  if (d.is("shr")) return d.map([](T a, Count count) { return shift_right(a, count); });
  if constexpr (std::is_unsigned_v<T>) {
    if (d.is("shl")) return d.map([](T a, Count count) { return shift_left(a, count); });
  }
  if constexpr (sizeof(T) >= 4) {
    if (d.is("bfe"))
      return d.map([](T a, Count at, Count size) { return extract_field(a, at & 255, size & 255); });
    if (d.is("bfind") && d.take("shiftamt")) {
      return d.map([](T a) { return highest_bit(a) == ~0U ? ~0U : width_of<T> - 1 - highest_bit(a); });
    }
    if (d.is("bfind")) return d.map([](T a) { return highest_bit(a); });
  }
  if constexpr (sizeof(T) >= 4 && std::is_unsigned_v<T>) {
    if (d.is("popc")) return d.map([](T a) -> Count { return std::popcount(a); });
    if (d.is("clz")) return d.map([](T a) -> Count { return std::countl_zero(a); });
    if (d.is("brev")) return d.map([](T a) { return reverse_bits(a); });
    if (d.is("bfi")) {
      return d.map([](T field, T bits, Count at, Count size) {
        const T mask = field_mask<T>(at & 255, size & 255);
        return (shift_left(field, at & 255) & mask) | (bits & ~mask);
      });
    }
  }
  return false;
}

}  // namespace

bool decode_bitwise(Decoder& d) {
  const Type type = d.type();
  if (type == type_of<bool>) return logic<bool>(d);
  return (type.is_wide() ? logic<uint64_t>(d) : logic<uint32_t>(d)) ||
         with_type<uint16_t, uint32_t, uint64_t, int16_t, int32_t, int64_t>(
             type, [&]<class T>(T) { return shifts_and_fields<T>(d); }) ||
         (type == type_of<uint32_t> && on_words(d));
}

}  // namespace jacana::test_gpu
