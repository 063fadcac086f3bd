// Signs, sizes and rounding.
#include "kernels/math/elementary/arithmetic.hpp"
#include "kernels/math/elementary/power.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana {
using namespace ops;
namespace {

Element record_abs(Arguments x, DType result) {
  if (is_complex(x[0].dtype)) return {result, kernels::hypot(x[0].real, x[0].imag)};
  return {result, is_unsigned_integer(result) ? x[0].real : abs(x[0].real)};
}

Tensor abs_jvp(const Point& at, int /*i*/, const Tensor& dx) {
  return real(derivative_product(dx, conj(sign(at.x[0]))));
}

Element record_sign(Arguments x, DType result) {
  if (is_complex(result)) return element_of(result, kernels::sign(complex_of(x[0])));
  const Scalar value = x[0].real;
  if (is_unsigned_integer(result)) return {result, select(value == 0, value, 1)};
  if (is_integer(result)) return {result, min(max(value, -1), 1)};
  return {result, select(abs(value) > 0, copysign(1, value), abs(value))};
}

/// A complex sign turns with the part of the tangent that is across it.
Tensor sign_jvp(const Point& at, int /*i*/, const Tensor& dx) {
  if (!is_complex(dx.dtype())) return {};
  const Tensor turn = derivative_product(imag(derivative_product(dx, conj(at.y))), reciprocal(abs(at.x[0])));
  return derivative_product(make_complex(literal_like(0, turn), turn), at.y);
}

Scalar with_sign(Scalar magnitude, Scalar sign) { return ir::copysign(magnitude, sign); }

Tensor copysign_jvp(const Point& at, int i, const Tensor& dx) {
  return i == 0 ? derivative_product(dx, sign(at.x[0]) * sign(at.y)) : Tensor{};
}

Tensor nextafter_jvp(const Point& /*at*/, int i, const Tensor& dx) { return i == 0 ? dx : Tensor{}; }

Complex round_parts(Complex z) { return {kernels::round(z.real), kernels::round(z.imag)}; }

constexpr ElementwiseRule abs_rule{
    {"abs", 1, record_abs}, abs_jvp, nullptr, {.range = Range::size, .curve = Curve::length}};
constexpr ElementwiseRule sign_rule{{"sign", 4, record_sign}, sign_jvp, nullptr, {.curve = Curve::step}};
constexpr ElementwiseRule copysign_rule{
    {"copysign", 3, record_binary<with_sign>}, copysign_jvp, nullptr, {.curve = Curve::step}};
constexpr ElementwiseRule signbit_rule{{"signbit", 1, record_real<kernels::has_sign_bit>}};
constexpr ElementwiseRule nextafter_rule{
    {"nextafter", 18, record_typed<kernels::nextafter>}, nextafter_jvp, nullptr, {Form::piecewise_linear}};
constexpr ElementwiseRule floor_rule{{"floor", 1, record_real<kernels::floor>}};
constexpr ElementwiseRule ceil_rule{{"ceil", 1, record_real<kernels::ceil>}};
constexpr ElementwiseRule trunc_rule{{"trunc", 1, record_real<kernels::trunc>}};
constexpr ElementwiseRule round_rule{{"round", 1, record_unary<kernels::round, round_parts>}};

Tensor apply_rounding(const ElementwiseRule& rule, Domain domain, const Tensor& x) {
  return is_integer(x.dtype()) ? x : apply_promoted(rule, domain, {x});
}

}  // namespace

Tensor abs(const Tensor& x) {
  return apply(abs_rule, real_dtype(x.dtype()), promote("abs", Domain::numeric, {x}));
}

Tensor sign(const Tensor& x) { return apply_promoted(sign_rule, Domain::numeric, {x}); }

Tensor copysign(const Tensor& magnitude, const Tensor& sign) {
  return apply_promoted(copysign_rule, Domain::floating, {magnitude, sign});
}

Tensor signbit(const Tensor& x) { return apply_predicate(signbit_rule, Domain::floating, {x}); }

Tensor nextafter(const Tensor& from, const Tensor& to) {
  return apply_promoted(nextafter_rule, Domain::floating, {from, to});
}

Tensor floor(const Tensor& x) { return apply_rounding(floor_rule, Domain::real, x); }
Tensor ceil(const Tensor& x) { return apply_rounding(ceil_rule, Domain::real, x); }
Tensor trunc(const Tensor& x) { return apply_rounding(trunc_rule, Domain::real, x); }
Tensor round(const Tensor& x) { return apply_rounding(round_rule, Domain::numeric, x); }

}  // namespace jacana
