#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"
#include "kernels/math/special/error_function.hpp"
#include "kernels/math/special/gamma.hpp"
#include "kernels/math/special/incomplete.hpp"
#include "kernels/math/special/poisson.hpp"
#include "kernels/math/special/series.hpp"

namespace jacana::kernels {
namespace {

/// The function is symmetric in (a, x) and (b, 1 - x). This is one of the two.
struct Side {
  Scalar shape;
  Scalar share;
  Scalar log_share;
  Scalar excess;  ///< (a + b) share - shape.

  Mean mean(Scalar total) const { return {total * share, excess, log(total) + log_share}; }
};

struct Sides {
  Side first;
  Side second;

  Scalar total() const { return first.shape + second.shape; }
};

Sides sides_of(Scalar a, Scalar b, Scalar x) {
  const Extended total = exact_sum(a, b);
  const Scalar excess = fma(total.tail, x, fma(total.head, x, -a));
  return {{a, x, log(x), excess}, {b, 1 - x, log1p(-x), -excess}};
}

Side choose(Scalar condition, const Side& a, const Side& b) {
  return {select(condition, a.shape, b.shape), select(condition, a.share, b.share),
          select(condition, a.log_share, b.log_share), select(condition, a.excess, b.excess)};
}

/// log(x^a (1 - x)^b (a + b)! / (a! b!)), as a ratio of Poisson terms, which stay accurate for large shapes.
Scalar log_binomial(const Sides& sides) {
  const auto& [first, second] = sides;
  const Scalar total = sides.total();
  return log_poisson(first.shape, first.mean(total)) + log_poisson(second.shape, second.mean(total)) -
         log_poisson(total, {total, constant_like(total, 0), log(total)});
}

/// The tail of the first side, by the continued fraction of DiDonato and Morris, in the lanes of `wanted`.
Scalar fraction_tail(const Sides& sides, Scalar wanted, double tolerance) {
  const Scalar a = sides.first.shape;
  const Scalar b = sides.second.shape;
  const Scalar x = sides.first.share;
  const Scalar total = sides.total();
  const Scalar lead = select(wanted, 1 - sides.first.excess, not_a_number);
  const Scalar stretch = 1 + sides.second.share;
  // The whole fraction has the factor `a`. A small one is left out, since it may be subnormal.
  const Scalar factor = max(a, 1);
  const Scalar fraction = continued_fraction(lead * (factor / (a + 1)), tolerance, [&](Scalar k) {
    const Scalar inverse = 1 / (a + fma(k, 2, -1));
    const Scalar bend = k * ((b - k) * x);
    return Convergent{
        (select(k == 1, factor, a + (k - 1)) * inverse) * ((total + (k - 1)) * x * inverse) * bend,
        fma(bend, inverse, k) + (a + k) / (a + fma(k, 2, 1)) * fma(k, stretch, lead)};
  });
  return mul_or_zero(exp(log_binomial(sides)), b / total * (factor / fraction));
}

/// The same by the saddle-point formula of Lugannani and Rice, whose error falls as the shapes^-1.5.
Scalar saddle_point_tail(const Sides& sides) {
  const auto& [first, second] = sides;
  const Scalar total = sides.total();
  const Scalar p = first.shape / total;
  const Scalar q = second.shape / total;
  const Scalar variance = first.shape * q;
  const Scalar u = first.excess / sqrt(variance);
  const Scalar exponent =
      deviance(first.shape, first.mean(total)) + deviance(second.shape, second.mean(total));
  const Scalar w = copysign(sqrt(2 * exponent), u);
  // 1 / w - 1 / u cancels at the centre, where w^2 = u^2 (1 + cubic u + quartic u^2).
  const Scalar cubic = (p - q) * (2.0 / 3) / sqrt(variance);
  const Scalar quartic = fma(p * q, -1.5, 0.5) / variance;
  const Scalar central = fma(fma(cubic * cubic, 0.375, quartic * -0.5), u, cubic * -0.5);
  return fma(normal_density(w), select(abs(u) < 0.1, central, 1 / w - 1 / u), ndtr(w));
}

/// One less the tail of the first side, whose shape `a` is tiny, in the lanes of `wanted`.
Scalar tiny_shape_complement(const Sides& sides, Scalar wanted, double tolerance) {
  const Scalar a = sides.first.shape;
  const Scalar b = sides.second.shape;
  // gammaln(b + 1 + a) - gammaln(b + 1), as the integral of digamma by Gauss's rule of three points.
  const auto node = [&](double offset) { return digamma(fma(a, 0.5 + offset * std::sqrt(0.15), b + 1)); };
  const Scalar rise = a * fma(node(-1) + node(1), 5.0 / 18, node(0) * (8.0 / 18));
  const Scalar log_leading = fma(a, sides.first.log_share, rise) - log1p(a / b) - log_factorial(a);
  const Scalar x = select(wanted, sides.first.share, not_a_number);
  return small_shape_complement(a, log_leading, tolerance, [&](Scalar k) { return (k - b) * x / k; });
}

Scalar is_interior(Scalar a, Scalar b, Scalar x) {
  return (a > 0) & (b > 0) & (a + b < infinity) & (x > 0) & (x < 1);
}

Scalar has_limit(Scalar a, Scalar b, Scalar x) {
  return (a >= 0) & (b >= 0) & (x >= 0) & (x <= 1) & ((a != b) | ((a > 0) & (a < infinity)));
}

Scalar wide_betainc(Scalar a, Scalar b, Scalar x, double tolerance) {
  // Shapes whose sum overflows give a step at their mean, which halving both does not move.
  const Scalar shrink = select(a + b == infinity, constant_like(a, 0.5), 1);
  a = a * shrink;
  b = b * shrink;
  const Scalar interior = is_interior(a, b, x);
  const Sides given = sides_of(a, b, x);
  // The fraction is quick for x < (a + 1) / (a + b + 2).
  const Scalar direct = given.first.excess < fma(x, -2, 1);
  const Sides sides = {choose(direct, given.first, given.second), choose(direct, given.second, given.first)};

  const Scalar huge = min(a, b) > 1e8;
  const Scalar tail = where_rare(huge, min(1, fraction_tail(sides, interior & ~huge, tolerance)),
                                 [&] { return saddle_point_tail(sides); });
  const Scalar cancels = interior & ~direct & (b < 0.02);
  const Scalar value = where_rare(cancels, select(direct, tail, 1 - tail),
                                  [&] { return tiny_shape_complement(sides, cancels, tolerance); });

  // A shape of zero or infinity puts all the mass at one end.
  const Scalar all_below = (x == 1) | ((x > 0) & (a < b));
  const Scalar edge = select(has_limit(a, b, x), select(all_below, constant_like(x, 1), 0), not_a_number);
  return select(interior, value, edge);
}

Scalar wide_density(Scalar a, Scalar b, Scalar x) {
  const Sides sides = sides_of(a, b, x);
  const Scalar log_scale = log(min(a, b)) + log(max(a, b) / sides.total());
  const Scalar usual =
      exp(log_binomial(sides) + (log_scale - sides.first.log_share - sides.second.log_share));
  const Scalar near = select(x == 0, a, b);
  const Scalar at_end = select(near < 1, infinity, select(near == 1, select(x == 0, b, a), 0));
  const Scalar edge = select(has_limit(a, b, x), select((x == 0) | (x == 1), at_end, 0), not_a_number);
  return select(is_interior(a, b, x), usual, edge);
}

}  // namespace

Scalar betainc(Scalar a, Scalar b, Scalar x) {
  return convert(wide_betainc(widened(a), widened(b), widened(x), tolerance_for(x)), x.type);
}

Scalar beta_density(Scalar a, Scalar b, Scalar x) {
  return convert(wide_density(widened(a), widened(b), widened(x)), x.type);
}

}  // namespace jacana::kernels
