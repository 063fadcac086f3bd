#pragma once

#include <cmath>
#include <limits>

#include "jit/kernel/scalar.hpp"

/// The mathematical functions, recorded over a `ScalarBuilder`. They take f32 and f64, use only steps that
/// IEEE 754 defines exactly, and in f32 use no 64-bit value, which would halve the lanes of a whole kernel
/// (special/incomplete.hpp has the exceptions). None looks at whether an argument is a constant, since then
/// fusion could change its result.
///
/// This header has what they all share: the layout of floats, and exact sums and products.
namespace jacana::kernels {

using ir::Op;
using ir::Scalar;
using ir::Scalars;
using ir::Type;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

struct Format {
  int width;
  int fraction_bits;
  int bias;

  double epsilon() const { return std::ldexp(1.0, -fraction_bits); }
  double least_normal() const { return std::ldexp(1.0, 1 - bias); }
  double largest() const { return std::ldexp(2 - epsilon(), bias); }
  /// Adding this rounds a small number to an integer, and leaves that integer in the low bits of the sum.
  double integer_shift() const { return std::ldexp(1.5, fraction_bits); }
};

constexpr Format format_of(Scalar x) { return is_wide(x.type) ? Format{64, 52, 1023} : Format{32, 23, 127}; }
constexpr double by_type(Scalar x, double f32, double f64) { return is_wide(x.type) ? f64 : f32; }

inline Scalar constant_like(Scalar x, double value) { return x.builder->constant(x.type, value); }
inline Scalar bits_of(Scalar x) { return bitcast(x, ir::integer_like(x.type)); }
inline Scalar from_bits(Scalar bits) { return bitcast(bits, ir::float_like(bits.type)); }

inline Scalar floor(Scalar x) { return unary(Op::floor, x); }
inline Scalar ceil(Scalar x) { return unary(Op::ceil, x); }
inline Scalar trunc(Scalar x) { return unary(Op::trunc, x); }
inline Scalar round(Scalar x) { return unary(Op::round, x); }
/// a * b, but +0 if either is zero.
inline Scalar mul_or_zero(Scalar a, Scalar b) { return binary(Op::mul_or_zero, a, b); }

/// Holds for an infinity too.
inline Scalar is_whole(Scalar x) { return floor(x) == x; }
/// For a whole number.
inline Scalar is_odd(Scalar n) { return floor(n * 0.5) * 2 != n; }
inline Scalar is_inf(Scalar x) { return abs(x) == infinity; }
inline Scalar is_finite(Scalar x) { return abs(x) < infinity; }
/// A zero with the sign of `x`, to combine with `|` or `^`.
inline Scalar sign_of(Scalar x) { return x & -0.0; }
inline Scalar has_sign_bit(Scalar x) { return bits_of(x) < 0; }
/// Not in [low, high], NaN included. Both bounds are positive.
Scalar outside(Scalar x, double low, double high);

/// 2^k for a float that is a whole number in the range of normal exponents.
Scalar power_of_two(Scalar k);

/// `ScalarBuilder::where_rare` for one value.
Scalar where_rare(Scalar condition, Scalar usual, const std::function<Scalar()>& rare);
/// `ScalarBuilder::shared` for one value.
Scalar shared(std::string_view name, const Scalars& arguments, const std::function<Scalar()>& compute);

/// A number of about twice the precision: the sum of a float and a far smaller one.
struct Extended {
  Scalar head;
  Scalar tail;
};

Extended exact_sum(Scalar a, Scalar b);
/// Cheaper, for |large| >= |small|.
Extended exact_ordered_sum(Scalar large, Scalar small);
Extended exact_product(Scalar a, Scalar b);
/// These two round only the tail.
Extended extended_sum(Extended a, Extended b);
Extended extended_product(Scalar a, Extended b);

}  // namespace jacana::kernels
