// Casts, and the parts of complex numbers.
#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "kernels/math/elementary/cast.hpp"
#include "runtime/primitives/rule_parts.hpp"

namespace jacana {
namespace ops {
namespace {

Element record_cast(Arguments x, DType result) { return kernels::cast(x[0], result); }

Tensor cast_jvp(const Point& at, int /*i*/, const Tensor& dx) {
  return is_inexact(at.y.dtype()) ? cast(dx, at.y.dtype()) : Tensor{};
}

Tensor cast_transpose(const Point& at, int /*i*/, const Tensor& dy) { return cast(dy, at.x[0].dtype()); }

Element record_identity(Arguments x, DType /*result*/) { return x[0]; }

Element record_real_part(Arguments x, DType result) { return {result, x[0].real}; }
Tensor real_jvp(const Point& /*at*/, int /*i*/, const Tensor& dx) { return real(dx); }

Element record_imag_part(Arguments x, DType result) { return {result, x[0].imag}; }
Tensor imag_jvp(const Point& /*at*/, int /*i*/, const Tensor& dx) { return imag(dx); }
Tensor imag_transpose(const Point& /*at*/, int /*i*/, const Tensor& dy) {
  return make_complex(literal_like(0, dy), dy);
}

Element record_conj(Arguments x, DType result) { return {result, x[0].real, -x[0].imag}; }
Tensor conjugate(const Point& /*at*/, int /*i*/, const Tensor& d) { return conj(d); }

Element record_complex(Arguments x, DType result) { return {result, x[0].real, x[1].real}; }

Tensor complex_jvp(const Point& /*at*/, int i, const Tensor& dx) {
  const Tensor zero = literal_like(0, dx);
  return i == 0 ? make_complex(dx, zero) : make_complex(zero, dx);
}

Tensor complex_transpose(const Point& /*at*/, int i, const Tensor& dy) {
  return i == 0 ? real(dy) : imag(dy);
}

constexpr ElementwiseRule cast_rule{{"astype", 1, record_cast, ir::ScalarFunction::Role::cast},
                                    cast_jvp,
                                    cast_transpose,
                                    {Form::sum, Range::least}};
constexpr ElementwiseRule stop_gradient_rule{{"stop_gradient", 0, record_identity}};
constexpr ElementwiseRule real_rule{{"real", 0, record_real_part}, real_jvp, cast_transpose, {Form::sum}};
constexpr ElementwiseRule imag_rule{{"imag", 0, record_imag_part}, imag_jvp, imag_transpose, {Form::sum}};
constexpr ElementwiseRule conj_rule{{"conj", 1, record_conj}, conjugate, conjugate, {Form::sum}};
constexpr ElementwiseRule complex_rule{
    {"make_complex", 0, record_complex}, complex_jvp, complex_transpose, {Form::sum}};

}  // namespace

Tensor cast(const Tensor& x, DType dtype) { return x.dtype() == dtype ? x : apply(cast_rule, dtype, {x}); }

}  // namespace ops

using namespace ops;

Tensor astype(const Tensor& x, DType dtype) {
  if (is_complex(x.dtype()) && !is_complex(dtype) && dtype != bool_) {
    throw TypeError(
        fmt::format("astype: a cast from {} to {} would drop the imaginary part. Take real() or abs() first.",
                    to_string(x.dtype()), to_string(dtype)));
  }
  return x.is_weak() ? asarray(x, {.dtype = dtype}) : cast(x, dtype);
}

Tensor stop_gradient(const Tensor& x) {
  return is_inexact(x.dtype()) ? apply(stop_gradient_rule, x.dtype(), {x}) : x;
}

Tensor real(const Tensor& x) {
  return is_complex(x.dtype()) ? apply(real_rule, real_dtype(x.dtype()), {x}) : x;
}

Tensor imag(const Tensor& x) {
  return is_complex(x.dtype()) ? apply(imag_rule, real_dtype(x.dtype()), {x}) : zeros_like(x);
}

Tensor conj(const Tensor& x) { return is_complex(x.dtype()) ? apply(conj_rule, x.dtype(), {x}) : x; }

Tensor make_complex(const Tensor& real_part, const Tensor& imag_part) {
  const Tensors parts = promote("make_complex", Domain::floating, {real_part, imag_part});
  const DType result = parts[0].dtype() == float64 ? complex128 : complex64;
  return apply(complex_rule, result,
               {cast(parts[0], real_dtype(result)), cast(parts[1], real_dtype(result))});
}

}  // namespace jacana
