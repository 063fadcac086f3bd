#include "jit/kernel/evaluate.hpp"

#include <bit>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <type_traits>

#include "jit/base/half.hpp"

namespace jacana::ir {
namespace {

template <class T>
using Bits = std::conditional_t<sizeof(T) == 8, std::uint64_t, std::uint32_t>;

template <class T>
T from_bits(std::uint64_t bits) {
  return std::bit_cast<T>(static_cast<Bits<T>>(bits));
}

template <class T>
std::uint64_t to_bits(T value) {
  return std::bit_cast<Bits<T>>(value);
}

[[noreturn]] void reject(Op op) {
  throw std::logic_error("kernel IR: wrong operand type for " + std::string(to_string(op)));
}

template <class Integer, class From>
std::uint64_t to_integer(From value) {
  if constexpr (std::is_floating_point_v<From>) {
    constexpr Integer least = std::numeric_limits<Integer>::min();
    if (!(std::abs(value) < -static_cast<From>(least))) return to_bits(least);
  }
  return to_bits(static_cast<Integer>(value));
}

template <class From>
std::uint64_t convert(From value, Type type) {
  switch (type) {
    case Type::f32: return to_bits(static_cast<float>(value));
    case Type::f64: return to_bits(static_cast<double>(value));
    case Type::i32: return to_integer<std::int32_t>(value);
    default: return to_integer<std::int64_t>(value);
  }
}

/// What floats and signed integers do alike.
template <class T>
std::uint64_t on_ordered(Op op, Type type, T a, T b) {
  switch (op) {
    case Op::min: return to_bits(a < b ? a : b);
    case Op::max: return to_bits(a > b ? a : b);
    case Op::equal: return a == b;
    case Op::not_equal: return a != b;
    case Op::less: return a < b;
    case Op::less_equal: return a <= b;
    case Op::convert: return convert(a, type);
    default: reject(op);
  }
}

template <class T>
std::uint64_t on_floats(Op op, Type type, T a, T b, T c) {
  switch (op) {
    case Op::add: return to_bits(a + b);
    case Op::sub: return to_bits(a - b);
    case Op::mul: return to_bits(a * b);
    case Op::div: return to_bits(a / b);
    case Op::sqrt: return to_bits(std::sqrt(a));
    case Op::fma: return to_bits(std::fma(a, b, c));
    case Op::mul_or_zero: return a == 0 || b == 0 ? 0 : to_bits(a * b);
    case Op::fma_or_zero: return to_bits((a == 0 || b == 0) && std::isnan(a * b) ? c : std::fma(a, b, c));
    case Op::floor: return to_bits(std::floor(a));
    case Op::ceil: return to_bits(std::ceil(a));
    case Op::trunc: return to_bits(std::trunc(a));
    case Op::round: return to_bits(std::nearbyint(a));
    case Op::round_f16: return to_bits(from_float16_bits(to_float16_bits(a)));
    default: return on_ordered(op, type, a, b);
  }
}

template <class Unsigned>
std::uint64_t on_integers(Op op, Type type, Unsigned a, Unsigned b) {
  using Signed = std::make_signed_t<Unsigned>;
  constexpr Unsigned width = 8 * sizeof(Unsigned);
  const auto signed_a = static_cast<Signed>(a);
  const auto signed_b = static_cast<Signed>(b);
  switch (op) {
    case Op::add: return to_bits<Unsigned>(a + b);
    case Op::sub: return to_bits<Unsigned>(a - b);
    case Op::mul: return to_bits<Unsigned>(a * b);
    case Op::div_signed:
      if (signed_b == -1) return to_bits<Unsigned>(0 - a);
      return b == 0 ? 0 : to_bits<Signed>(signed_a / signed_b);
    case Op::div_unsigned: return b == 0 ? 0 : a / b;
    case Op::rem_signed: return b == 0 || signed_b == -1 ? 0 : to_bits<Signed>(signed_a % signed_b);
    case Op::rem_unsigned: return b == 0 ? 0 : a % b;
    case Op::mul_high_unsigned: return static_cast<Unsigned>((static_cast<__uint128_t>(a) * b) >> width);
    case Op::shift_left: return b < width ? to_bits<Unsigned>(a << b) : 0;
    case Op::shift_right_logical: return b < width ? a >> b : 0;
    case Op::shift_right_arithmetic: return to_bits<Signed>(signed_a >> (b < width ? b : width - 1));
    case Op::less_unsigned: return a < b;
    case Op::convert_unsigned: return convert(a, type);
    default: return on_ordered(op, type, signed_a, signed_b);
  }
}

}  // namespace

std::uint64_t evaluate(Op op, Type type, Type operand_type, std::uint64_t a, std::uint64_t b,
                       std::uint64_t c) {
  switch (op) {
    case Op::bit_and: return a & b;
    case Op::bit_or: return a | b;
    case Op::bit_xor: return a ^ b;
    case Op::select: return a != 0 ? b : c;
    case Op::unlikely:
    case Op::bitcast: return a;
    default: break;
  }
  switch (operand_type) {
    case Type::f32: return on_floats(op, type, from_bits<float>(a), from_bits<float>(b), from_bits<float>(c));
    case Type::f64:
      return on_floats(op, type, from_bits<double>(a), from_bits<double>(b), from_bits<double>(c));
    case Type::i32: return on_integers(op, type, from_bits<std::uint32_t>(a), from_bits<std::uint32_t>(b));
    default: return on_integers(op, type, a, b);
  }
}

}  // namespace jacana::ir
