// Comparisons, and tests for special values.
#include "kernels/math/elementary/arithmetic.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana {
using namespace ops;
namespace {

Scalar are_equal(const Element& a, const Element& b) {
  if (a.dtype == bool_) return ~(a.real ^ b.real);
  return is_complex(a.dtype) ? (a.real == b.real) & (a.imag == b.imag) : a.real == b.real;
}

Scalar differ(const Element& a, const Element& b) {
  if (a.dtype == bool_) return a.real ^ b.real;
  return is_complex(a.dtype) ? (a.real != b.real) | (a.imag != b.imag) : a.real != b.real;
}

Scalar is_greater(const Element& a, const Element& b) { return kernels::less(b, a); }
Scalar is_greater_equal(const Element& a, const Element& b) { return kernels::less_equal(b, a); }

/// Whether `test` holds for some part. It never does for a bool or an integer.
template <Scalar (*test)(Scalar)>
Element record_any_part(Arguments x, DType result) {
  const auto& [dtype, real, imag] = x[0];
  if (!is_inexact(dtype)) return {result, real.builder->constant(ir::Type::mask, 0)};
  return {result, is_complex(dtype) ? test(real) | test(imag) : test(real)};
}

Element record_isfinite(Arguments x, DType result) {
  const auto& [dtype, real, imag] = x[0];
  if (!is_inexact(dtype)) return {result, real.builder->constant(ir::Type::mask, 1)};
  return {result,
          is_complex(dtype) ? kernels::is_finite(real) & kernels::is_finite(imag) : kernels::is_finite(real)};
}

constexpr ElementwiseRule equal_rule{{"equal", 1, record_typed<are_equal>}};
constexpr ElementwiseRule not_equal_rule{{"not_equal", 1, record_typed<differ>}};
constexpr ElementwiseRule less_rule{{"less", 1, record_typed<kernels::less>}};
constexpr ElementwiseRule less_equal_rule{{"less_equal", 1, record_typed<kernels::less_equal>}};
constexpr ElementwiseRule greater_rule{{"greater", 1, record_typed<is_greater>}};
constexpr ElementwiseRule greater_equal_rule{{"greater_equal", 1, record_typed<is_greater_equal>}};
constexpr ElementwiseRule isnan_rule{{"isnan", 1, record_any_part<ir::is_nan>}};
constexpr ElementwiseRule isinf_rule{{"isinf", 2, record_any_part<kernels::is_inf>}};
constexpr ElementwiseRule isfinite_rule{{"isfinite", 2, record_isfinite}};

}  // namespace

Tensor equal(const Tensor& a, const Tensor& b) { return apply_predicate(equal_rule, Domain::any, {a, b}); }

Tensor not_equal(const Tensor& a, const Tensor& b) {
  return apply_predicate(not_equal_rule, Domain::any, {a, b});
}

Tensor less(const Tensor& a, const Tensor& b) { return apply_predicate(less_rule, Domain::ordered, {a, b}); }

Tensor less_equal(const Tensor& a, const Tensor& b) {
  return apply_predicate(less_equal_rule, Domain::ordered, {a, b});
}

Tensor greater(const Tensor& a, const Tensor& b) {
  return apply_predicate(greater_rule, Domain::ordered, {a, b});
}

Tensor greater_equal(const Tensor& a, const Tensor& b) {
  return apply_predicate(greater_equal_rule, Domain::ordered, {a, b});
}

Tensor isnan(const Tensor& x) { return apply_predicate(isnan_rule, Domain::any, {x}); }
Tensor isinf(const Tensor& x) { return apply_predicate(isinf_rule, Domain::any, {x}); }
Tensor isfinite(const Tensor& x) { return apply_predicate(isfinite_rule, Domain::any, {x}); }

}  // namespace jacana
