#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "jacana/indexing.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/nn.hpp"
#include "runtime/core/context.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/transfer.hpp"

namespace jacana::nn {

Tensor embedding(const Tensor& indices, const Tensor& weight, const EmbeddingOptions& options) {
  const trace::Within within("embedding");
  if (weight.ndim() != 2) {
    throw ShapeError(
        fmt::format("embedding: the weight has the shape {}. Give the indices first, and then a "
                    "weight of shape (rows, features).",
                    to_string(weight.shape())));
  }
  const std::int64_t count = weight.shape()[0];
  const Tensor positions =
      ops::checked_positions("embedding", ops::going_with(indices, weight), count, ops::FromEnd::refused);
  Tensor rows = take(weight, positions, {0});
  if (!options.padding_idx) return rows;
  const std::int64_t padding = *options.padding_idx;
  if (padding < -count || padding >= count)
    throw IndexError(
        fmt::format("embedding: padding_idx is {}, but the weight has {} rows.", padding, count));
  return where(expand_dims(positions, {-1}) == (padding + count) % count, stop_gradient(rows), rows);
}

}  // namespace jacana::nn
