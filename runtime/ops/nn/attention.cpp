// Attention is written plainly. It is the compiler that keeps the scores from being held whole.
#include <fmt/core.h>

#include <cmath>
#include <limits>

#include "jacana/manipulation.hpp"
#include "jacana/nn.hpp"
#include "jacana/products.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/core/lists.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::nn {
namespace {

using namespace ops;

constexpr std::string_view attention = "scaled_dot_product_attention";

void check_attention_shapes(const Tensor& query, const Tensor& key, const Tensor& value) {
  if (std::min({query.ndim(), key.ndim(), value.ndim()}) < 2 || query.shape().back() != key.shape().back() ||
      key.shape()[key.ndim() - 2] != value.shape()[value.ndim() - 2]) {
    throw ShapeError(
        fmt::format("{}: query, key and value have the shapes {}, {} and {}. Give them "
                    "(..., queries, features), (..., keys, features) and (..., keys, outputs).",
                    attention, to_string(query.shape()), to_string(key.shape()), to_string(value.shape())));
  }
  const auto batch = [](const Tensor& x) { return trace::head(x.shape(), x.ndim() - 2); };
  common_shape(attention, common_shape(attention, batch(query), batch(key)), batch(value));
}

Tensor only_where(const Tensor& allowed, const Tensor& scores) {
  return where(allowed, scores, literal_like(-std::numeric_limits<double>::infinity(), scores));
}

Tensor masked_scores(const Tensor& scores, const Tensor& mask) {
  check_broadcasts(attention, mask.shape(), scores.shape());
  if (mask.dtype() == bool_) return only_where(mask, scores);
  if (is_floating(mask.dtype())) return scores + cast(mask, scores.dtype());
  throw TypeError(
      fmt::format("{}: the mask is {}. Give bools that are true where a query may attend, as "
                  "`mask != 0` does, or floats to add to the scores.",
                  attention, to_string(mask.dtype())));
}

}  // namespace

Tensor scaled_dot_product_attention(const Tensor& query, const Tensor& key, const Tensor& value,
                                    const AttentionOptions& options) {
  const trace::Within within(attention);
  check_attention_shapes(query, key, value);
  const Tensors operands = promote(attention, Domain::floating, {query, key, value});
  const DType working = working_dtype(operands[0].dtype());
  const auto features = static_cast<double>(std::max<std::int64_t>(query.shape().back(), 1));
  const Tensor scale =
      promote(attention, Domain::floating, {options.scale.value_or(1 / std::sqrt(features))})[0];

  Tensor scores = matmul(cast(operands[0], working), matrix_transpose(cast(operands[1], working)));
  check_broadcasts(attention, scale.shape(), scores.shape());
  scores = scores * cast(scale, working);
  if (options.attn_mask) scores = masked_scores(scores, *options.attn_mask);
  if (options.is_causal) {
    const Shape sides = trace::tail(scores.shape(), scores.ndim() - 2);
    const DType dtype = position_dtype(std::max(sides[0], sides[1]));
    scores = only_where(iota_along(1, 2, sides[1], dtype) <= iota_along(0, 2, sides[0], dtype), scores);
  }
  Tensor weights = softmax(scores);
  if (options.dropout_key) {
    weights = dropout(*options.dropout_key, weights, options.dropout_p);
  } else if (known_scalar(options.dropout_p) != 0.0) {
    throw ValueError(fmt::format("{}: dropout_p needs a random key. Give one as dropout_key.", attention));
  }
  return cast(matmul(weights, cast(operands[2], working)), operands[0].dtype());
}

}  // namespace jacana::nn
