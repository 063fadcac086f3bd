#pragma once

#include <variant>

#include "jacana/axes.hpp"
#include "jacana/tensor.hpp"

/// The everyday functions of NumPy and PyTorch that the Array API standard leaves out.
namespace jacana {

/// `swapaxes(x, /, axis1, axis2)`: Exchanges two axes.
Tensor swapaxes(const Tensor& x, int axis1, int axis2);

/// The elements as a vector, in row-major order.
Tensor ravel(const Tensor& x);

/// The pieces between these positions of an axis, each read as an end of a slice.
Tensors split_at(const Tensor& x, const std::vector<std::int64_t>& positions, const AxisOption& options = {});
/// Pieces of one length, which must divide the axis.
Tensors split(const Tensor& x, std::int64_t sections, const AxisOption& options = {});

/// A tensor, or a list of blocks.
class Blocks {
 public:
  Blocks(Tensor tensor) : content_(std::move(tensor)) {}
  Blocks(std::initializer_list<Blocks> parts) : content_(std::vector(parts)) {}
  explicit Blocks(std::vector<Blocks> parts) : content_(std::move(parts)) {}

  const std::variant<Tensor, std::vector<Blocks>>& content() const { return content_; }

 private:
  std::variant<Tensor, std::vector<Blocks>> content_;
};
/// Joins the innermost lists along the last axis, those lists along the axis before it, and so on.
Tensor block(const Blocks& blocks);

/// `diag(x, /, k=0)`: The matrix with the vector x on diagonal k, or that diagonal of the matrix x.
Tensor diag(const Tensor& x, std::int64_t k = 0);

/// `dot(a, b)`: Sums products over the last axis of a and the second to last, or only, axis of b. A scalar
/// just multiplies.
Tensor dot(const Tensor& a, const Tensor& b);
/// `outer(a, b)`: The product of each element of a with each of b, as a matrix.
Tensor outer(const Tensor& a, const Tensor& b);
/// `kron(a, b)`: The Kronecker product: a copy of b for each element of a, scaled by it.
Tensor kron(const Tensor& a, const Tensor& b);

struct InterpOptions {
  std::optional<Tensor> left;    ///< The value before the first point, by default that of the point.
  std::optional<Tensor> right;   ///< Likewise after the last.
  std::optional<double> period;  ///< Wraps `x` and `xp`, which may then be in any order.
};
/// `interp(x, xp, fp, left=None, right=None, period=None)`: The values at x of the straight lines between the
/// points (xp, fp). xp must not decrease.
Tensor interp(const Tensor& x, const Tensor& xp, const Tensor& fp, const InterpOptions& options = {});

struct CloseOptions {
  Tensor rtol = 1e-5;
  Tensor atol = 1e-8;
  bool equal_nan = false;
};
/// `isclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False)`: True where a equals b, or b is finite and
/// abs(a - b) <= atol + rtol * abs(b).
Tensor isclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});
/// `allclose(a, b, rtol=1e-5, atol=1e-8, equal_nan=False)`: A bool scalar: whether isclose holds everywhere.
Tensor allclose(const Tensor& a, const Tensor& b, const CloseOptions& options = {});

struct TopKOptions {
  int axis = -1;
  bool largest = true;
};
struct TopK {
  Tensor values;
  Tensor indices;
};
/// `top_k(x, /, k, axis=-1, *, largest=True) -> TopKResult(values, indices)`: The k largest elements along an
/// axis, or the smallest, best first. NaN is the greatest, and of equal elements the earlier comes first.
TopK top_k(const Tensor& x, std::int64_t k, const TopKOptions& options = {});

struct OneHotOptions {
  std::optional<DType> dtype;
  int axis = -1;  ///< Of the result.
};
/// `one_hot(indices, /, num_classes, dtype=None, *, axis=-1)`: A new axis with 1 at each index and 0
/// elsewhere. Without a dtype it is a weak float64. An index outside [0, num_classes) is an error.
Tensor one_hot(const Tensor& indices, std::int64_t num_classes, const OneHotOptions& options = {});

}  // namespace jacana
