#pragma once

#include <optional>

#include "jacana/tensor.hpp"
#include "jit/kernel/element.hpp"
#include "runtime/core/regularity.hpp"

/// How an elementwise operation is defined: one `ElementwiseRule`, and a public function that promotes its
/// operands and applies it. Broadcasting, batching and lowering are the same for all.
namespace jacana::ops {

/// Where an operation was applied. The operands keep their own shapes, which broadcast to the result's.
struct Point {
  std::span<const Tensor> x;
  /// Undefined in a `transpose` rule.
  Tensor y;
};

struct ElementwiseRule {
  ir::ScalarFunction function;

  /// What the tangent `dx` of operand `i` adds to the tangent of the result, in the result's dtype and in any
  /// shape that broadcasts to the result's; or an undefined tensor for nothing. It must pass `dx` through
  /// operations that have a `transpose` alone, above all `derivative_product`. Null if the derivative is
  /// zero.
  Tensor (*jvp)(const Point& at, int i, const Tensor& dx) = nullptr;

  /// For an operation that is linear in operand `i`: its adjoint under the real inner product, applied to
  /// `dy`, in that operand's dtype. Of a linear operand, only the shape and dtype may be used.
  Tensor (*transpose)(const Point& at, int i, const Tensor& dy) = nullptr;

  /// Its poles, and what else the chain rule must know at them. `Form::other` stands for `Form::elementwise`.
  trace::Regularity regularity = {};

  /// See `HasTangentVariant`.
  const ElementwiseRule* on_tangents = nullptr;
};

/// Applies a rule, which must have static storage. Checks that the shapes broadcast; dtypes are left as they
/// are. The result is weak if all operands are, and its dtype is one that a weak scalar can have.
Tensor apply(const ElementwiseRule& rule, DType result, Tensors operands);

/// The dtypes that an operation takes.
enum class Domain : std::uint8_t {
  any,
  numeric,  ///< Not bool.
  ordered,  ///< Not complex.
  real,     ///< Integers and floats.
  bitwise,  ///< Bools and integers.
  integer,
  boolean,
  inexact,   ///< Floats and complex numbers; bools and integers become float64.
  floating,  ///< The same, but not complex.
};

/// The operands cast to their common dtype. Throws `TypeError`, naming `operation`, if that is outside
/// `domain`.
Tensors promote(std::string_view operation, Domain domain, Tensors operands);

/// `apply` on the promoted operands, with their dtype for the result.
Tensor apply_promoted(const ElementwiseRule& rule, Domain domain, Tensors operands);

/// A scalar of the given dtype that is written into the code, so that it can fold. For constants of a
/// formula.
Tensor literal(double value, DType dtype);
inline Tensor literal_like(double value, const Tensor& x) { return literal(value, x.dtype()); }

/// The value of a scalar of the host language; nothing for any other tensor.
std::optional<std::complex<double>> known_scalar(const Tensor& x);

/// The plain cast, with no checks: complex to real keeps the real part. Its transpose casts back.
Tensor cast(const Tensor& x, DType dtype);

/// A tangent or cotangent times a partial derivative of the same dtype: zero if either is, whatever the
/// other.
Tensor derivative_product(const Tensor& a, const Tensor& b);
/// The sum of two tangents or cotangents. An undefined one counts as zero.
Tensor derivative_sum(const Tensor& a, const Tensor& b);

}  // namespace jacana::ops
