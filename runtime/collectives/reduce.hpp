#pragma once

#include "runtime/collectives/exchange.hpp"

/// Reductions over the ranks. Their arithmetic is Jacana's own, so they have every dtype and its derivatives,
/// and all ranks get the same bits, which MPI's reductions do not promise.
namespace jacana::distribute {

/// Combines the slices along the first axis, one from each rank, element by element.
using Fold = Tensor (*)(const Tensor& parts);

/// These keep the dtype. On bools a sum is "any" and a product is "all".
Tensor sum_of(const Tensor& parts);
Tensor product_of(const Tensor& parts);
Tensor greatest_of(const Tensor& parts);
Tensor least_of(const Tensor& parts);
/// Exact where all parts are equal. That of integers or bools is rounded down.
Tensor mean_of(const Tensor& parts);

/// `fold` of all ranks' `x`, whose type is added to the purpose.
Tensor reduced(const std::string& purpose, const Tensor& x, Fold fold);

/// The mean of each tensor over the ranks. Small ones travel together, in buckets.
Tensors averaged(std::string_view purpose, const Tensors& tensors);

}  // namespace jacana::distribute
