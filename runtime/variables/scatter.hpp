#pragma once

#include "jacana/tensor.hpp"

namespace jacana {

enum class Combine : std::uint8_t { replace, add, subtract, multiply, divide, min, max };

/// The updates, with one slice of `base` for each index along one first axis.
Tensor rows_for(std::string_view operation, const Tensor& base, const Tensor& indices, const Tensor& updates);

/// `base` with each update combined, in order, into the slice of the first axis that its index names.
/// The updates have the dtype of `base`. It need have no derivative.
Tensor scatter_rows(std::string_view operation, const Tensor& base, const Tensor& indices,
                    const Tensor& updates, Combine combine);

}  // namespace jacana
