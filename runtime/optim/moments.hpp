#pragma once

#include "jacana/tensor.hpp"

/// Adam's moving averages, for real gradients of any finite size.
///
/// The square of a float may be out of its range. Such a mean square is kept as its root, negated, so the
/// state needs no wider dtype, and is the plain mean square wherever that can be held.
namespace jacana::optim {

Tensor next_mean(const Tensor& mean, const Tensor& gradient, double beta);
/// A mean square may underflow if `eps` is so much larger than its root that no step could show it.
Tensor next_mean_square(const Tensor& mean_square, const Tensor& gradient, double beta, double eps);
Tensor root_of(const Tensor& mean_square);

}  // namespace jacana::optim
