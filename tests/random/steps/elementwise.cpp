#include "tests/random/steps/steps.hpp"

namespace jacana::testing {
namespace {

// The sign of a NaN is not defined, so these two do not show it.
Tensor number_signbit(const Tensor& x) { return logical_and(signbit(x), logical_not(isnan(x))); }

Tensor number_copysign(const Tensor& magnitude, const Tensor& sign) {
  const Tensor result = copysign(magnitude, sign);
  return where(isnan(sign), abs(result), result);
}

Tensor smooth_unary(Draw& draw, const Tensor& x) {
  switch (draw.number(0, 5)) {
    case 0: return draw.one_of<Unary>({exp, expm1, square, sinh, cosh, tan})(tanh(x));
    case 1: return draw.one_of<Unary>({log, log2, log10, log1p, sqrt, reciprocal, acosh})(square(x) + 1.5);
    case 2: return draw.one_of<Unary>({asin, acos, atanh})(0.9 * sin(x));
    default: return draw.one_of<Unary>({negative, positive, sin, cos, tanh, atan, asinh})(x);
  }
}

Tensor any_unary(Draw& draw, const Tensor& x) {
  return draw.one_of<Unary>(
      {abs,    sign,  number_signbit, floor,    ceil,       round,       trunc,          sqrt,
       square, exp,   expm1,          log,      log1p,      log2,        log10,          tan,
       asin,   acos,  sinh,           cosh,     acosh,      atanh,       real,           imag,
       conj,   isnan, isinf,          isfinite, reciprocal, logical_not, bitwise_invert, stop_gradient})(x);
}

Tensor smooth_binary(Draw& draw, const Tensor& x) {
  const Tensor other = draw.partner(x);
  if (draw.number(0, 3) < 3) return draw.one_of<Binary>({add, subtract, multiply})(x, other);
  if (draw.coin()) return pow(square(x) + 1, 0.3 * tanh(other));
  return draw.one_of<Binary>({divide, hypot, atan2, logaddexp})(x, square(other) + 1);
}

Tensor any_binary(Draw& draw, const Tensor& x) {
  const auto f = draw.one_of<Binary>({divide,
                                      floor_divide,
                                      remainder,
                                      pow,
                                      maximum,
                                      minimum,
                                      number_copysign,
                                      nextafter,
                                      logaddexp,
                                      atan2,
                                      hypot,
                                      make_complex,
                                      equal,
                                      not_equal,
                                      less,
                                      less_equal,
                                      greater,
                                      greater_equal,
                                      logical_and,
                                      logical_or,
                                      logical_xor,
                                      bitwise_and,
                                      bitwise_or,
                                      bitwise_xor,
                                      bitwise_left_shift,
                                      bitwise_right_shift});
  if (draw.number(0, 3) < 3) return f(x, draw.partner(x));
  // A weak scalar, which the compiler may fold or pass at launch.
  const Tensor scalar =
      draw.coin() ? Tensor(draw.one_of({0.5, -0.0, 3.0})) : Tensor(draw.one_of({0, 1, 2, -1, 7}));
  return draw.coin() ? f(scalar, x) : f(x, scalar);
}

Tensor kinked(Draw& draw, const Tensor& x) {
  const Tensor u = untied(draw, x);
  switch (draw.number(0, 2)) {
    case 0: return draw.one_of<Unary>({abs, nn::relu, floor})(u);
    case 1: return clip(u, -1, draw.partner(x));
    default: break;
  }
  const auto f = draw.one_of<Binary>({maximum, minimum, number_copysign, remainder});
  return f(u, square(draw.partner(x)) + 0.5);
}

Tensor through_complex(Draw& draw, const Tensor& x) {
  const Tensor z = make_complex(tanh(x) + 2, tanh(draw.partner(x)));
  const Tensor w = draw.one_of<Unary>({conj, square, reciprocal, sqrt, exp, log, sin, tanh, sign, asinh})(z);
  return draw.one_of<Unary>({real, imag, abs})(draw.coin() ? w * conj(z) : w);
}

Tensor choose(Draw& draw, const Tensor& x) {
  const Tensor mask = draw.data(x.shape(), bool_);
  return where(mask, x, draw.partner(x));
}

Tensor with_formula(Draw& draw, const Tensor& x) {
  const std::int64_t last = x.ndim() == 0 ? 1 : x.shape().back();
  const CreationOptions like{x.dtype()};
  const Tensor other = draw.one_of<Tensor>({zeros_like(x), ones_like(x), full_like(x, 3), ones({last}, like),
                                            full({last}, 2, like), astype(arange(last) % 3, x.dtype()),
                                            astype(linspace(0, 1, last), x.dtype())});
  return draw.one_of<Binary>({add, multiply, subtract})(other, x);
}

Tensor special_function(Draw& draw, const Tensor& x) {
  using namespace special;
  using special::erf, special::erfc, special::gamma;  // Not the C library's.
  const bool anywhere = !draw.smooth() && draw.coin();
  const auto above_one = [&](const Tensor& u) { return anywhere ? u : tanh(u) + 2; };
  switch (draw.number(0, 3)) {
    case 0:
      return draw.one_of<Unary>({erf, erfc, ndtr, log_ndtr, expit, nn::gelu, nn::silu, nn::softplus})(x);
    case 1: return draw.one_of<Unary>({gamma, gammaln, digamma, erfcx, i0, i1, i0e, i1e})(above_one(x));
    case 2: return draw.one_of<Unary>({erfinv, ndtri, logit})(anywhere ? x : (0.4 * tanh(x)) + 0.5);
    default: break;
  }
  const auto f = draw.one_of<Binary>(
      {betaln, xlogy, xlog1py, [](const Tensor& a, const Tensor& b) { return gammainc(2.5, a * b); },
       [](const Tensor& a, const Tensor& b) { return gammaincc(0.5, a + b); },
       [](const Tensor& a, const Tensor& b) { return betainc(1.5, 2, a / (a + b)); },
       [](const Tensor& a, const Tensor& b) { return polygamma(2, a) * zeta(3, b); }});
  return f(above_one(x), above_one(draw.partner(x)));
}

Tensor randomise(Draw& draw, const Tensor& x) {
  const Tensor parent = random::split(random::key(draw.number(0, 99)))[1];
  const Tensor key = random::fold_in(parent, draw.positions({}, 9));
  switch (draw.number(0, 3)) {
    case 0: return x + random::normal(key, x.shape(), x.dtype());
    case 1: return x * random::uniform(key, x.shape(), {x.dtype(), -1, 2});
    case 2: return where(random::integers(key, x.shape(), 0, 3) == 0, x, flip(x));
    default: return random::permutation(key, x, {draw.axis(x)});
  }
}

}  // namespace

std::vector<RandomStep> elementwise_steps() {
  return {
      {"smooth unary", smooth_unary, 0, 4},
      {"unary", any_unary, rough, 4},
      {"smooth binary", smooth_binary, 0, 8},
      {"binary", any_binary, rough, 6},
      {"scalar", [](Draw& draw, const Tensor& x) { return x * draw.one_of({0.5, -1.25}); }},
      {"astype", [](Draw& draw, const Tensor& x) { return astype(x, draw.dtype()); }, rough, 4},
      {"kink", kinked},
      {"complex", through_complex, 0, 1},
      {"where", choose},
      {"formula", with_formula},
      {"special", special_function},
      {"random", randomise, on_host},  // A permutation sorts.
  };
}

}  // namespace jacana::testing
