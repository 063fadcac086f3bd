#pragma once

#include "jit/kernel/scalar_builder.hpp"

/// Notation for writing mathematics over a `ScalarBuilder`. Integers are signed unless a name says otherwise.
namespace jacana::ir {

/// A recorded value, or a number that takes the type of the value it is combined with.
class Operand {
 public:
  Operand(Scalar value) : value_(value) {}
  Operand(double number) : number_(number) {}

  Scalar value() const { return value_; }
  Scalar like(Scalar other) const { return value_ ? value_ : other.builder->constant(other.type, number_); }

 private:
  Scalar value_;
  double number_ = 0;
};

/// At least one operand must be a recorded value. Comparisons give a mask.
Scalar binary(Op op, Operand a, Operand b);
inline Scalar unary(Op op, Scalar x) { return x.builder->emit(op, x.type, x); }

inline Scalar operator+(Operand a, Operand b) { return binary(Op::add, a, b); }
inline Scalar operator-(Operand a, Operand b) { return binary(Op::sub, a, b); }
inline Scalar operator*(Operand a, Operand b) { return binary(Op::mul, a, b); }
inline Scalar operator/(Operand a, Operand b) { return binary(Op::div, a, b); }
inline Scalar operator&(Operand a, Operand b) { return binary(Op::bit_and, a, b); }
inline Scalar operator|(Operand a, Operand b) { return binary(Op::bit_or, a, b); }
inline Scalar operator^(Operand a, Operand b) { return binary(Op::bit_xor, a, b); }
inline Scalar operator<<(Operand a, Operand b) { return binary(Op::shift_left, a, b); }
inline Scalar operator>>(Operand a, Operand b) { return binary(Op::shift_right_arithmetic, a, b); }
inline Scalar shift_right_logical(Operand a, Operand b) { return binary(Op::shift_right_logical, a, b); }
inline Scalar operator==(Operand a, Operand b) { return binary(Op::equal, a, b); }
inline Scalar operator!=(Operand a, Operand b) { return binary(Op::not_equal, a, b); }
inline Scalar operator<(Operand a, Operand b) { return binary(Op::less, a, b); }
inline Scalar operator<=(Operand a, Operand b) { return binary(Op::less_equal, a, b); }
inline Scalar operator>(Operand a, Operand b) { return binary(Op::less, b, a); }
inline Scalar operator>=(Operand a, Operand b) { return binary(Op::less_equal, b, a); }
inline Scalar less_unsigned(Operand a, Operand b) { return binary(Op::less_unsigned, a, b); }
/// These two give `b` if either is NaN.
inline Scalar min(Operand a, Operand b) { return binary(Op::min, a, b); }
inline Scalar max(Operand a, Operand b) { return binary(Op::max, a, b); }

Scalar operator-(Scalar x);
/// Flips every bit of a mask or an integer.
Scalar operator~(Scalar x);
Scalar abs(Scalar x);
Scalar copysign(Operand magnitude, Scalar sign);
inline Scalar is_nan(Scalar x) { return binary(Op::not_equal, x, x); }
inline Scalar sqrt(Scalar x) { return unary(Op::sqrt, x); }

Scalar fma(Operand a, Operand b, Operand c);
Scalar select(Scalar condition, Operand if_true, Operand if_false);

inline Scalar convert(Scalar x, Type type) {
  return x.type == type ? x : x.builder->emit(Op::convert, type, x);
}
inline Scalar bitcast(Scalar x, Type type) {
  return x.type == type ? x : x.builder->emit(Op::bitcast, type, x);
}
/// The integer type, or the float type, of the same width.
constexpr Type integer_like(Type type) { return is_wide(type) ? Type::i64 : Type::i32; }
constexpr Type float_like(Type type) { return is_wide(type) ? Type::f64 : Type::f32; }

}  // namespace jacana::ir
