// Operations whose result is one of their operands.
#include "jacana/activations.hpp"
#include "kernels/math/elementary/arithmetic.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/weak.hpp"

namespace jacana {
using namespace ops;
namespace {

Element record_where(Arguments x, DType result) {
  const Scalar condition = x[0].real;
  return {result, select(condition, x[1].real, x[2].real),
          is_complex(result) ? select(condition, x[1].imag, x[2].imag) : Scalar{}};
}

Tensor keep_where_chosen(const Point& at, int i, const Tensor& d) {
  const Tensor zero = literal_like(0, d);
  return i == 1 ? where(at.x[0], d, zero) : where(at.x[0], zero, d);
}

/// 1 if the first operand is the greater, 0 if it is the lesser, and else a half.
Scalar share_of_greater(Scalar a, Scalar b) {
  return select(a > b, 1, select(a < b, kernels::constant_like(a, 0), 0.5));
}

constexpr ElementwiseRule share_rule{{"share_of_greater", 4, record_binary<share_of_greater>}};

Tensor maximum_jvp(const Point& at, int i, const Tensor& dx) {
  return derivative_product(dx, apply(share_rule, dx.dtype(), {at.x[i], at.x[1 - i]}));
}

Tensor minimum_jvp(const Point& at, int i, const Tensor& dx) { return maximum_jvp(at, 1 - i, dx); }

Element record_clip(Arguments x, DType result) {
  return {result, kernels::minimum({result, kernels::maximum(x[0], x[1])}, x[2])};
}

Tensor clip_jvp(const Point& at, int i, const Tensor& dx) {
  const Tensor raised = at.x[0] < at.x[1];
  const Tensor lowered = maximum(at.x[0], at.x[1]) > at.x[2];
  const Tensor chosen = i == 2 ? lowered : (i == 1 ? raised : ~raised) & ~lowered;
  return where(chosen, dx, literal_like(0, dx));
}

Element record_relu(Arguments x, DType result) {
  return {result, is_unsigned_integer(result) ? x[0].real : max(0, x[0].real)};
}

Tensor relu_jvp(const Point& at, int /*i*/, const Tensor& dx) {
  const Tensor zero = literal_like(0, dx);
  return where(at.y > zero, dx, zero);
}

constexpr ElementwiseRule relu_rule{
    {"relu", 1, record_relu}, relu_jvp, nullptr, {Form::piecewise_linear, Range::size}};
constexpr ElementwiseRule where_rule{{"where", 1, record_where, ir::ScalarFunction::Role::select},
                                     keep_where_chosen,
                                     keep_where_chosen,
                                     {Form::piecewise_linear, Range::least}};
constexpr ElementwiseRule maximum_rule{.function = {"maximum", 3, record_typed<kernels::maximum>},
                                       .jvp = maximum_jvp,
                                       .regularity = {Form::piecewise_linear, Range::greatest}};
constexpr ElementwiseRule minimum_rule{.function = {"minimum", 3, record_typed<kernels::minimum>},
                                       .jvp = minimum_jvp,
                                       .regularity = {Form::piecewise_linear, Range::least}};
constexpr ElementwiseRule clip_rule{{"clip", 6, record_clip}, clip_jvp, nullptr, {Form::piecewise_linear}};

}  // namespace

Tensor where(const Tensor& condition, const Tensor& if_true, const Tensor& if_false) {
  const Tensor mask = promote("where", Domain::boolean, {condition})[0];
  const Tensors choices = promote("where", Domain::any, {if_true, if_false});
  return weak_if(choices[0].is_weak() && choices[1].is_weak(),
                 apply(where_rule, choices[0].dtype(), {mask, choices[0], choices[1]}));
}

Tensor maximum(const Tensor& a, const Tensor& b) {
  return apply_promoted(maximum_rule, Domain::ordered, {a, b});
}

Tensor minimum(const Tensor& a, const Tensor& b) {
  return apply_promoted(minimum_rule, Domain::ordered, {a, b});
}

Tensor nn::relu(const Tensor& x) { return apply_promoted(relu_rule, Domain::real, {x}); }

Tensor clip(const Tensor& x, const std::optional<Tensor>& min, const std::optional<Tensor>& max) {
  // An absent bound is one that never binds: x itself below, and the greater of x and `min` above.
  const Tensor low = min.value_or(x);
  Tensors operands = promote("clip", Domain::real, {x, low, max.value_or(low)});
  if (!max) operands[2] = maximum(operands[0], operands[1]);
  const DType common = operands[0].dtype();
  const Tensor clipped = apply(clip_rule, common, std::move(operands));
  const bool keeps_dtype = !x.is_weak() && is_floating(x.dtype()) == is_floating(common);
  return keeps_dtype ? cast(clipped, x.dtype()) : clipped;
}

}  // namespace jacana
