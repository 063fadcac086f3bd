#include "kernels/math/elementary/logarithm.hpp"

#include <numbers>

#include "kernels/math/coefficients/elementary.hpp"
#include "kernels/math/elementary/exponential.hpp"

namespace jacana::kernels {
namespace {

using std::numbers::ln2;

/// x = 2^k (1 + f), with 1 + f within a factor sqrt(2) of 1.
struct ReducedLog {
  Scalar k;
  Scalar f;
};

ReducedLog reduce_normal(Scalar x) {
  const Format format = format_of(x);
  const Scalar least = bits_of(constant_like(x, std::numbers::sqrt2 / 2));
  const double fraction_mask = std::ldexp(1.0, format.fraction_bits) - 1;
  if (x.type == Type::f32) {
    const Scalar offset = bits_of(x) - least;
    return {convert(offset >> format.fraction_bits, x.type), from_bits((offset & fraction_mask) + least) - 1};
  }
  // AVX2 can neither shift nor convert signed 64-bit integers, so the exponent keeps its bias.
  const Scalar offset = bits_of(x) + (bits_of(constant_like(x, 1)) - least);
  const Scalar shifted =
      from_bits(shift_right_logical(offset, format.fraction_bits)) | format.integer_shift();
  return {shifted - (format.integer_shift() + format.bias), from_bits((offset & fraction_mask) + least) - 1};
}

/// Where the logarithm is not finite, `k` is that logarithm and `f` is finite.
ReducedLog reduce_log(Scalar x) {
  const Format format = format_of(x);
  const Scalars parts = x.builder->shared("log_reduction", {x}, [&] {
    const ReducedLog usual = reduce_normal(x);
    return x.builder->where_rare(
        outside(x, format.least_normal(), format.largest()), {usual.k, usual.f}, [&] {
          const ReducedLog scaled = reduce_normal(x * (1 / format.epsilon()));
          const Scalar positive = select(x == infinity, x, scaled.k - format.fraction_bits);
          return Scalars{select(x > 0, positive, select(x == 0, constant_like(x, -infinity), not_a_number)),
                         scaled.f};
        });
  });
  return {parts[0], parts[1]};
}

/// log(1 + f) - f as a product, for the caller to fuse with a sum.
struct Curvature {
  Scalar left;
  Scalar right;
};

Curvature curvature(Scalar f) {
  // A division pays only where it saves many terms.
  if (f.type == Type::f32) return {f * f, polynomial(f, coefficients::log_direct)};
  const Scalar minus_s = f / (-2 - f);
  const Scalar z = minus_s * minus_s;
  // 2 s = f - s f, which keeps the rounding of s out of the leading term.
  return {minus_s, f - z * polynomial(z, coefficients::log_quotient)};
}

/// log(1 + f) times a constant that is given in two parts.
Scalar scaled_log1p(Scalar f, const Coefficients& factor) {
  const auto parts = factor.of(f.type);
  const auto [left, right] = curvature(f);
  return fma(f, parts[0], fma(left * parts[0], right, f * parts[1]));
}

/// Beyond this, asinh(x) and acosh(x) round to log(2 x), and log1p(x) to log(x).
double asymptotic_start(Scalar x) { return 4 / format_of(x).epsilon(); }

/// log1p(usual), or log(2 x) where the squares in `usual` might have overflowed.
Scalar inverse_hyperbolic(Scalar x, Scalar usual) {
  const Scalar large = x > asymptotic_start(x);
  const Scalar logarithm = log1p(select(large, x, usual));
  return select(large, logarithm + ln2, logarithm);
}

}  // namespace

Scalar log(Scalar x) {
  const auto [k, f] = reduce_log(x);
  const auto [left, right] = curvature(f);
  return fma(k, ln2, fma(left, right, f));
}

Scalar log_of_sum(Extended x) {
  const auto [k, f] = reduce_log(x.head);
  const auto [left, right] = curvature(f);
  // `max` drops the NaN that a head of zero or infinity makes; `k` then decides the result.
  const Scalar correction = max(x.tail / x.head, -1);
  return fma(k, ln2, f + fma(left, right, correction));
}

Extended extended_log(Scalar x) {
  const auto [k, f] = reduce_log(x);
  // log(1 + f) = u + u^3 w, with u = f / (1 + f / 2) and w = 1 / 12 + u^2 P(u^2).
  const Scalar inverse = 1 / fma(f, 0.5, 1);
  const Scalar u = f * inverse;
  const Scalar u_tail = fma(u, f * -0.5, f - u) * inverse;
  const Extended square = exact_product(u, u);
  const Scalar z = square.head;
  const Extended cube = exact_product(z, u);
  const Scalar cube_tail = fma(square.tail, u, cube.tail);

  const auto twelfth = coefficients::twelfth.of(x.type);
  const Scalar series = polynomial(z, coefficients::log_extended);
  const Scalar w = fma(z, series, twelfth[0]);
  const Scalar w_tail = fma(z, series, twelfth[0] - w) + twelfth[1];

  const Scalar head = fma(cube.head, w, u);
  const Scalar slope = fma(fma(z, 1.0 / 16, 0.25), z, 1);
  const Scalar rounding = fma(cube.head, w, u - head);
  const Scalar tail = fma(u_tail, slope, fma(cube_tail, w, fma(cube.head, w_tail, rounding)));

  const auto ln2_parts = coefficients::ln2.of(x.type);
  const Scalar total = fma(k, ln2_parts[0], head);
  return {total, (fma(k, ln2_parts[0], -total) + head) + fma(k, ln2_parts[1], tail)};
}

Scalar log1p(Scalar x) {
  const Scalar sum = x + 1;
  return log_of_sum({sum, x - (sum - 1)}) | sign_of(x);
}

Scalar log2(Scalar x) {
  const auto [k, f] = reduce_log(x);
  return k + scaled_log1p(f, coefficients::log2_e);
}

Scalar log10(Scalar x) {
  const auto [k, f] = reduce_log(x);
  const auto log10_2 = coefficients::log10_2.of(x.type);
  return fma(k, log10_2[0], fma(k, log10_2[1], scaled_log1p(f, coefficients::log10_e)));
}

Scalar logaddexp(Scalar a, Scalar b) {
  // Equal infinities have no difference, but are as far apart as any equal numbers.
  const Scalar distance = select(a == b, 0, abs(a - b));
  return max(a, b) + log1p(exp(-distance));
}

Scalar asinh(Scalar x) {
  const Scalar size = abs(x);
  const Scalar usual = fma(size, size / (1 + sqrt(fma(size, size, 1))), size);
  return inverse_hyperbolic(size, usual) | sign_of(x);
}

Scalar acosh(Scalar x) {
  const Scalar excess = x - 1;
  const Scalar usual = excess + sqrt(fma(excess, excess, excess + excess));
  return select(x < 1, not_a_number, inverse_hyperbolic(x, usual));
}

Scalar atanh(Scalar x) {
  const Scalar size = abs(x);
  const Scalar doubled = size + size;
  // 2 x / (1 - x), with most of it free of rounding when x is small.
  const Scalar growth = select(size > 1, not_a_number, fma(doubled, size / (1 - size), doubled));
  return (log1p(growth) * 0.5) | sign_of(x);
}

}  // namespace jacana::kernels
