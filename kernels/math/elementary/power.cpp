#include "kernels/math/elementary/power.hpp"

#include <algorithm>

#include "kernels/math/elementary/complex.hpp"
#include "kernels/math/elementary/exponential.hpp"
#include "kernels/math/elementary/logarithm.hpp"

namespace jacana::kernels {
namespace {

/// x^0.5, which unlike sqrt is +0 at -0 and +inf at -inf.
Scalar half_power(Scalar x) { return select(x == -infinity, infinity, abs(sqrt(x))); }

Scalar squared(Scalar x) { return x * x; }

struct PlainPower {
  double exponent;
  Scalar (*record)(Scalar);
};

/// The exponents for which plain arithmetic stays within 2 ULP.
constexpr std::array<PlainPower, 10> plain_powers = {{
    {-2, [](Scalar x) { return squared(1 / x); }},
    {-1, [](Scalar x) { return 1 / x; }},
    {-0.5, [](Scalar x) { return 1 / half_power(x); }},
    {0, [](Scalar x) { return constant_like(x, 1); }},
    {0.5, half_power},
    {1, [](Scalar x) { return x; }},
    {1.5, [](Scalar x) { return abs(x) * half_power(x); }},
    {2, squared},
    {3, [](Scalar x) { return squared(x) * x; }},
    {4, [](Scalar x) { return squared(squared(x)); }},
}};

Extended times(Extended a, Extended b) {
  const Extended product = extended_product(a.head, b);
  return {product.head, fma(a.tail, b.head, product.tail)};
}

Extended whole_power(Extended base, int exponent) {
  if (exponent == 1) return base;
  const Extended root = whole_power(base, exponent / 2);
  return exponent % 2 == 0 ? times(root, root) : times(times(root, root), base);
}

/// Multiplies in twice the precision, so that the roundings do not add up.
Scalar compensated_power(Scalar base, double exponent) {
  const bool whole = exponent == std::trunc(exponent);
  const Scalar head = whole ? base : half_power(base);
  const Scalar inverse = 1 / head;
  Extended factor = {head, whole ? constant_like(base, 0) : fma(-head, head, base) * (inverse * 0.5)};
  if (exponent < 0) factor = {inverse, inverse * fma(-inverse, factor.tail, fma(-inverse, head, 1))};
  const Extended power = whole_power(factor, static_cast<int>(std::abs(whole ? exponent : 2 * exponent)));
  const Scalar sum = power.head + power.tail;
  // A zero or an infinity on the way leaves no tail.
  return select(is_nan(sum) | (sum == 0), power.head, sum);
}

Scalar general_power(Scalar base, Scalar exponent) {
  const Scalar size = scaled_exp(extended_product(exponent, extended_log(abs(base))));
  return where_rare((base <= 0) | is_nan(size), size, [&] {
    const Scalar whole = is_whole(exponent);
    const Scalar odd = whole & is_odd(exponent);
    const Scalar one = (exponent == 0) | (base == 1) | ((base == -1) & whole);
    const Scalar magnitude = select(one, 1, size);
    const Scalar not_real = (base < 0) & (base > -infinity) & ~whole;
    return select(not_real, not_a_number, select(odd, magnitude | sign_of(base), magnitude));
  });
}

}  // namespace

Scalar short_power(Scalar base, double exponent) {
  const auto* plain = std::ranges::find(plain_powers, exponent, &PlainPower::exponent);
  return plain == plain_powers.end() ? compensated_power(base, exponent) : plain->record(base);
}

Scalar pow(Scalar base, Scalar exponent) {
  return shared("pow", {base, exponent}, [&] { return general_power(base, exponent); });
}

Scalar hypot(Scalar a, Scalar b) {
  const Format format = format_of(a);
  const Scalar sum = fma(a, a, b * b);
  const Scalar unsafe = outside(sum, format.least_normal() / format.epsilon(), format.largest());
  return shared("hypot", {a, b}, [&] {
    return where_rare(unsafe, sqrt(sum), [&] {
      const double factor = std::ldexp(1.0, 3 * format.bias / 4);
      const Scalar scale = select(sum < 1, constant_like(a, factor), 1 / factor);
      const Scalar length = sqrt(fma(a * scale, a * scale, squared(b * scale))) / scale;
      return select(is_inf(a) | is_inf(b), infinity, length);
    });
  });
}

Scalar hypot_slope(Scalar a, Scalar b) {
  const Format format = format_of(a);
  const Scalar length = hypot(a, b);
  return where_rare(outside(length, format.least_normal(), format.largest()), a / length, [&] {
    return select(is_inf(a) & is_finite(b), copysign(1, a), sign(Complex{a, b}).real);
  });
}

}  // namespace jacana::kernels
