// The product and the sum that derivatives are made of.
#include "runtime/primitives/rule_parts.hpp"

namespace jacana::ops {
namespace {

Element record_product(Arguments x, DType result) {
  using ir::derivative_product;
  const Element& a = x[0];
  const Element& b = x[1];
  const Scalar real = derivative_product(a.real, b.real);
  if (!is_complex(result)) return {result, real};
  return {result, ir::derivative_sum(real, -derivative_product(a.imag, b.imag)),
          ir::derivative_sum(derivative_product(a.real, b.imag), derivative_product(a.imag, b.real))};
}

Tensor product_jvp(const Point& at, int i, const Tensor& dx) { return derivative_product(dx, at.x[1 - i]); }

Tensor product_transpose(const Point& at, int i, const Tensor& dy) {
  return derivative_product(dy, conj(at.x[1 - i]));
}

Element record_sum(Arguments x, DType result) {
  return {result, ir::derivative_sum(x[0].real, x[1].real),
          is_complex(result) ? ir::derivative_sum(x[0].imag, x[1].imag) : Scalar{}};
}

constexpr ElementwiseRule sum_rule{
    {"derivative_sum", 1, record_sum}, pass_through, pass_through, {Form::sum, Range::sum}};

}  // namespace

constexpr ElementwiseRule derivative_product_rule{
    {"derivative_product", 1, record_product, ir::ScalarFunction::Role::derivative_product},
    product_jvp,
    product_transpose,
    {.form = Form::product, .range = Range::least, .absorbing_operands = 0b11}};

Tensor derivative_product(const Tensor& a, const Tensor& b) {
  return apply(derivative_product_rule, a.dtype(), {a, b});
}

Tensor derivative_sum(const Tensor& a, const Tensor& b) {
  if (!a.defined()) return b;
  return b.defined() ? apply(sum_rule, a.dtype(), {a, b}) : a;
}

}  // namespace jacana::ops
