#include "jit/kernel/peephole.hpp"

#include <fmt/core.h>

#include <stdexcept>

#include "jit/kernel/evaluate.hpp"

namespace jacana::ir {
namespace {

bool is_whole(Type type) { return type == Type::i32 || type == Type::i64; }

bool types_fit(Op op, Type type, Type a, Type b, Type c) {
  const bool same = a == type && (b == type || b == Type::none) && (c == type || c == Type::none);
  const bool number = is_float(a) || is_whole(a);
  if (op <= Op::max) return same && b == type && type != Type::mask;
  if (op <= Op::round_f16) return same && is_float(type);
  if (op <= Op::shift_right_arithmetic) return same && is_whole(type);
  if (op <= Op::bit_xor) return same && type != Type::index;
  if (op <= Op::less_unsigned) return number && a == b && type == Type::mask;
  if (op == Op::select) return a == Type::mask && b == type && c == type && type != Type::index;
  if (op == Op::bitcast) return number && a != type && is_wide(a) == is_wide(type);
  return number && a != type && (is_float(type) || is_whole(type));
}

/// `value op known`. A float's x + 0 and x * 0 stay, for the sake of -0 and NaN.
Scalar with_known_right(Op op, Scalar value, Scalar known, std::uint64_t bits) {
  const bool exact = !is_float(value.type);
  switch (op) {
    case Op::add: return exact && bits == 0 ? value : Scalar{};
    case Op::sub:
    case Op::bit_xor:
    case Op::shift_left:
    case Op::shift_right_logical:
    case Op::shift_right_arithmetic: return bits == 0 ? value : Scalar{};
    case Op::mul:
      if (exact && bits == 0) return known;
      [[fallthrough]];
    case Op::div: return bits == encode_number(value.type, 1) ? value : Scalar{};
    case Op::bit_and:
      if (bits == 0) return known;
      return bits == all_ones(value.type) ? value : Scalar{};
    case Op::bit_or:
      if (bits == 0) return value;
      return bits == all_ones(value.type) ? known : Scalar{};
    default: return {};
  }
}

}  // namespace

void check_types(Op op, Type type, Scalar a, Scalar b, Scalar c) {
  if (types_fit(op, type, a.type, b.type, c.type)) return;
  throw std::logic_error(fmt::format("kernel IR: {} cannot make {} from {}, {} and {}", to_string(op),
                                     to_string(type), to_string(a.type), to_string(b.type),
                                     to_string(c.type)));
}

Scalar simplify(Op op, Type type, Scalar a, Scalar b, Scalar c) {
  ScalarBuilder& builder = *a.builder;
  const auto bits_a = builder.constant_bits(a);
  const auto bits_b = b ? builder.constant_bits(b) : 0;
  const auto bits_c = c ? builder.constant_bits(c) : 0;
  if (bits_a && bits_b && bits_c) {
    return builder.from_bits(type, evaluate(op, type, a.type, *bits_a, *bits_b, *bits_c));
  }
  if (op == Op::select) {
    if (bits_a) return *bits_a != 0 ? b : c;
    return b.id == c.id ? b : Scalar{};
  }
  if (!b || c) return {};
  if (a.id == b.id && (op == Op::bit_and || op == Op::bit_or)) return a;
  if (bits_b) return with_known_right(op, a, b, *bits_b);
  const bool commutes = op == Op::add || op == Op::mul || (op >= Op::bit_and && op <= Op::bit_xor);
  return bits_a && commutes ? with_known_right(op, b, a, *bits_a) : Scalar{};
}

}  // namespace jacana::ir
