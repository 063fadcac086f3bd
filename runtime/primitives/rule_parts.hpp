#pragma once

#include "jacana/elementwise.hpp"
#include "kernels/math/elementary/complex.hpp"
#include "runtime/primitives/elementwise_rule.hpp"

/// The pieces from which most elementwise rules are put together.
namespace jacana::ops {

using ir::Element;
using ir::Scalar;
using kernels::Complex;
using trace::Curve;
using trace::Form;
using trace::Poles;
using trace::Range;
using Arguments = std::span<const Element>;

inline Complex complex_of(const Element& x) { return {x.real, x.imag}; }
inline Element element_of(DType dtype, Complex z) { return {dtype, z.real, z.imag}; }

// Ways to fill `ScalarFunction::record`.

template <Scalar (*function)(Scalar)>
Element record_real(Arguments x, DType result) {
  return {result, function(x[0].real)};
}

template <Scalar (*on_real)(Scalar), Complex (*on_complex)(Complex)>
Element record_unary(Arguments x, DType result) {
  if (is_complex(result)) return element_of(result, on_complex(complex_of(x[0])));
  return {result, on_real(x[0].real)};
}

template <Scalar (*function)(Scalar, Scalar)>
Element record_binary(Arguments x, DType result) {
  return {result, function(x[0].real, x[1].real)};
}

template <Scalar (*function)(Scalar, Scalar, Scalar)>
Element record_ternary(Arguments x, DType result) {
  return {result, function(x[0].real, x[1].real, x[2].real)};
}

/// For a real function that needs its operands' dtype.
template <Scalar (*function)(const Element&, const Element&)>
Element record_typed(Arguments x, DType result) {
  return {result, function(x[0], x[1])};
}

// Ways to fill `ElementwiseRule::jvp`.

/// The partial derivative by operand `i`, in the result's dtype.
using Partial = Tensor (*)(const Point& at, int i);

/// `dx` times a partial derivative. In half precision both are taken to float32, so that the steps of a
/// formula neither overflow nor pile up roundings.
Tensor times_partial(Partial partial, const Point& at, int i, const Tensor& dx);

template <Partial partial>
Tensor chain_partial(const Point& at, int i, const Tensor& dx) {
  return times_partial(partial, at, i, dx);
}

/// For a function y of one operand x.
template <Tensor (*slope)(const Tensor& x, const Tensor& y)>
Tensor chain(const Point& at, int i, const Tensor& dx) {
  return times_partial([](const Point& point, int) { return slope(point.x[0], point.y); }, at, i, dx);
}

/// Throws `ValueError`: `operation` has no derivative by `parameter`.
[[noreturn]] void refuse_derivative(std::string_view operation, std::string_view parameter);

/// For a function y of a whole number n and of x, such as a derivative of order n. Only x has a tangent.
template <Tensor (*slope)(const Tensor& n, const Tensor& x, const Tensor& y)>
Tensor chain_at_order(const Point& at, int i, const Tensor& dx) {
  const auto partial = [](const Point& point, int) { return slope(point.x[0], point.x[1], point.y); };
  return times_partial(partial, at, i, dx);
}

/// A jvp or a transpose that changes nothing.
inline Tensor pass_through(const Point& /*at*/, int /*i*/, const Tensor& d) { return d; }

/// Formulas in rules take their constants from these, which fold where a weak scalar would not.
inline Tensor scaled(double factor, const Tensor& x) { return literal_like(factor, x) * x; }
inline Tensor shifted(const Tensor& x, double offset) { return x + literal_like(offset, x); }
inline Tensor one_minus(const Tensor& x) { return literal_like(1, x) - x; }
/// 1 - x^2 for a real x. Neither it nor its slope cancels.
Tensor one_minus_square(const Tensor& x);
inline Tensor equals(const Tensor& x, double value) { return x == literal_like(value, x); }
inline Tensor is_negative(const Tensor& x) { return x < literal_like(0, x); }
/// `value` where the condition holds, and `otherwise` elsewhere.
inline Tensor constant_where(const Tensor& condition, double value, const Tensor& otherwise) {
  return where(condition, literal_like(value, otherwise), otherwise);
}

/// Applies a rule to real operands, which become float64 if none is a float.
inline Tensor apply_floating(const ElementwiseRule& rule, Tensors operands) {
  return apply_promoted(rule, Domain::floating, std::move(operands));
}

/// Applies a rule whose result is bool to promoted operands.
Tensor apply_predicate(const ElementwiseRule& rule, Domain domain, Tensors operands);

}  // namespace jacana::ops
