#include "tests/jit/cpu/random_values.hpp"

#include <bit>
#include <cmath>
#include <limits>

namespace jacana::testing {

using namespace ir;

namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();
constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

std::uint64_t float_bits(Type type, double value) {
  if (type == Type::f64) return std::bit_cast<std::uint64_t>(value);
  return std::bit_cast<std::uint32_t>(static_cast<float>(value));
}

}  // namespace

RandomValues::RandomValues(std::uint64_t seed, bool is_derivative, Kernel& kernel)
    : random_(seed), is_derivative_(is_derivative), kernel_(kernel), wide_share_(one_of({0, 1, 4, 7, 8})) {}

Type RandomValues::number_type() {
  const bool wide = between(1, 8) <= wide_share_;
  if (is_derivative_ || one_in(2)) return wide ? Type::f64 : Type::f32;
  return wide ? Type::i64 : Type::i32;
}

double RandomValues::real(Type type) {
  const double sign = one_in(2) ? 1 : -1;
  const double fraction = static_cast<double>(random_() >> 11) * 0x1p-53;
  if (is_derivative_) return sign * (one_in(300) ? infinity : (one_in(6) ? 0 : 0.5 + fraction));
  const int widest_exponent = type == Type::f64 ? 1080 : 152;
  switch (between(0, 7)) {
    case 0:
      return sign * one_of({0.0, 0.0, infinity, not_a_number, 65504.0, 65520.0, 0x1p-25, 0x1p31, 0x1p63});
    case 1: return between(-9, 9) / 2.0;
    case 2: return std::ldexp(sign * one_of({1.0, fraction}), between(-widest_exponent, widest_exponent));
    case 3: return std::ldexp(sign * fraction, between(-26, 66));
    default: return 8 * sign * fraction;
  }
}

std::uint64_t RandomValues::bits(Type type) {
  if (type == Type::mask) return between(0, 1);
  if (is_float(type)) return float_bits(type, real(type));
  const int width = is_wide(type) ? 64 : 32;
  const auto power = [&] { return std::uint64_t{1} << between(0, width - 1); };
  std::uint64_t value = random_();
  switch (between(0, 5)) {
    case 0: value = between(-2, 2); break;
    case 1: value = between(0, 66); break;
    case 2: value = (std::uint64_t{1} << (width - 1)) + between(-1, 1); break;
    case 3: {
      // Half way between two floats, or next to it.
      const std::uint64_t high = power();
      value = high + (high >> one_of({24, 53, 63})) + between(-1, 1);
      break;
    }
    case 4: value = static_cast<std::int64_t>(value) >> between(0, 63); break;
    default: break;
  }
  return is_wide(type) ? value : value & 0xffffffffU;
}

ValueId RandomValues::emit(Op op, Type type, ValueId a, ValueId b, ValueId c, std::int64_t immediate) {
  kernel_.instructions.push_back({op, type, {a, b, c}, immediate});
  return static_cast<ValueId>(kernel_.instructions.size()) - 1;
}

ValueId RandomValues::constant(Type type, std::int64_t bits) {
  if (type == Type::i32) bits &= 0xffffffffU;
  return emit(Op::constant, type, no_value, no_value, no_value, bits);
}

ValueId RandomValues::pick(Type type) {
  const auto count = static_cast<int>(visible.size());
  const int start = count == 0 || one_in(2) ? 0 : between(0, count - 1);
  const bool wants_constant = one_in(type == Type::mask ? 30 : 6);
  for (int i = 0; i < count && !wants_constant; ++i) {
    const ValueId id = visible[count - 1 - ((start + i) % count)];
    if (type_of(id) == type) return id;
  }
  if (type == Type::mask && !wants_constant) return mask_operation();
  return constant(type, static_cast<std::int64_t>(bits(type)));
}

/// The payload of a NaN is unspecified, so it must not reach an operation on bits.
ValueId RandomValues::plain_nan(ValueId value) {
  const Type type = type_of(value);
  if (!is_float(type)) return value;
  const ValueId plain = constant(type, static_cast<std::int64_t>(float_bits(type, not_a_number)));
  return emit(Op::select, type, emit(Op::not_equal, Type::mask, value, value), plain, value);
}

ValueId RandomValues::float_operation(Type type) {
  const ValueId a = pick(type);
  const ValueId b = pick(type);
  switch (between(0, is_derivative_ ? 4 : 7)) {
    case 0: return emit(one_of({Op::fma, Op::fma_or_zero}), type, a, b, pick(type));
    case 1:
      return emit(Op::bit_xor, type, a, constant(type, static_cast<std::int64_t>(float_bits(type, -0.0))));
    case 2: return emit(Op::mul_or_zero, type, a, b);
    case 3:
    case 4: return emit(one_of({Op::add, Op::sub, is_derivative_ ? Op::mul_or_zero : Op::mul}), type, a, b);
    case 5: return emit(one_of({Op::div, Op::min, Op::max}), type, a, b);
    case 6: {
      const Op narrowing = type == Type::f32 ? Op::round_f16 : Op::sqrt;
      return emit(one_of({Op::sqrt, Op::floor, Op::ceil, Op::trunc, Op::round, narrowing}), type, a);
    }
    default: {
      const ValueId left = plain_nan(a);
      const ValueId right = plain_nan(b);
      return emit(one_of({Op::bit_and, Op::bit_or, Op::bit_xor}), type, left, right);
    }
  }
}

ValueId RandomValues::integer_operation(Type type) {
  const ValueId a = pick(type);
  if (one_in(12)) return emit(Op::bit_xor, type, a, constant(type, -1));
  const Op op =
      one_of({Op::add, Op::sub, Op::mul, Op::min, Op::max, Op::div_signed, Op::div_unsigned, Op::rem_signed,
              Op::rem_unsigned, Op::mul_high_unsigned, Op::shift_left, Op::shift_right_logical,
              Op::shift_right_arithmetic, Op::bit_and, Op::bit_or, Op::bit_xor});
  return emit(op, type, a, pick(type));
}

ValueId RandomValues::mask_operation() {
  if (one_in(8)) return emit(Op::unlikely, Type::mask, pick(Type::mask));
  if (one_in(3)) {
    const ValueId a = pick(Type::mask);
    const ValueId b = one_in(4) ? constant(Type::mask, 1) : pick(Type::mask);
    return emit(one_of({Op::bit_and, Op::bit_or, Op::bit_xor}), Type::mask, a, b);
  }
  const Type type = number_type();
  const ValueId a = pick(type);
  const ValueId b = pick(type);
  const Op last = is_float(type) ? Op::less : Op::less_unsigned;
  return emit(one_of({Op::equal, Op::not_equal, Op::less, Op::less_equal, last}), Type::mask, a, b);
}

ValueId RandomValues::conversion(Type type) {
  const ValueId source = visible[between(0, static_cast<int>(visible.size()) - 1)];
  const Type from = type_of(source);
  if (from == type || from == Type::mask) return source;
  if (is_wide(from) == is_wide(type) && one_in(3)) return emit(Op::bitcast, type, plain_nan(source));
  const bool may_be_unsigned = !is_float(from) && type != Type::i32;
  return emit(may_be_unsigned && one_in(2) ? Op::convert_unsigned : Op::convert, type, source);
}

ValueId RandomValues::lookup(Type type) {
  Table table{type, std::vector<std::uint64_t>(std::size_t{1} << between(0, 8))};
  for (std::uint64_t& entry : table.entries) entry = bits(type);
  kernel_.tables.push_back(table);
  const ValueId position = pick(one_of({Type::i32, Type::i64}));
  return emit(Op::lookup, type, position, no_value, no_value, std::ssize(kernel_.tables) - 1);
}

void RandomValues::add_operation() {
  const Type type = number_type();
  const int kind = is_derivative_ && !one_in(8) ? 15 : between(0, 15);
  ValueId result = no_value;
  if (kind < 2) {
    result = mask_operation();
  } else if (kind < 4) {
    const Type chosen = one_in(6) ? Type::mask : type;
    const ValueId mask = pick(Type::mask);
    const ValueId otherwise = chosen != Type::mask && one_in(4) ? constant(chosen, 0) : pick(chosen);
    result = emit(Op::select, chosen, mask, pick(chosen), otherwise);
  } else if (kind < 7 && !visible.empty()) {
    result = conversion(type);
  } else if (kind == 7) {
    result = lookup(type);
  } else {
    result = is_float(type) ? float_operation(type) : integer_operation(type);
  }
  visible.push_back(result);
}

}  // namespace jacana::testing
