#pragma once

#include "jacana/nn.hpp"

namespace jacana::ops {

struct BatchNormalized {
  Tensor result;
  /// For each channel, in float32 or wider.
  Tensor mean;
  Tensor unbiased_variance;
};

/// `nn::batch_norm`, with the statistics that it used.
BatchNormalized batch_normalized(const Tensor& x, const nn::ChannelNormOptions& options);

/// Throws `ShapeError` unless `x` has channels, and `shape` is that of a number for each.
void check_per_channel(std::string_view operation, std::string_view name, const Shape& shape,
                       const Tensor& x);

}  // namespace jacana::ops
