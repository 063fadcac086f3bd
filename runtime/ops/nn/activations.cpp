// Layers that treat each element alone, and need no rule of their own.
#include "jacana/activations.hpp"

#include <fmt/core.h>

#include "jacana/nn.hpp"
#include "jacana/random.hpp"
#include "jacana/special.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/ops/nn/fraction.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/transfer.hpp"

namespace jacana::nn {

using namespace ops;

Tensor sigmoid(const Tensor& x) { return special::expit(promote("sigmoid", Domain::floating, {x})[0]); }

Tensor leaky_relu(const Tensor& x, const Tensor& negative_slope) {
  const trace::Within within("leaky_relu");
  check_broadcasts("leaky_relu", negative_slope.shape(), x.shape());
  const Tensor values = promote("leaky_relu", Domain::floating, {x, negative_slope})[0];
  const Tensor wide = cast(values, working_dtype(values.dtype()));
  // A slope of 0 gives 0 at -inf too.
  const Tensor leak = derivative_product(wide, cast(negative_slope, wide.dtype()));
  return cast(where((wide > literal_like(0, wide)) | isnan(wide), wide, leak), values.dtype());
}

Tensor gelu_of_form(const Tensor& x, std::string_view approximate) {
  if (approximate == "none") return gelu(x);
  if (approximate == "tanh") return gelu_tanh(promote("gelu", Domain::floating, {x})[0]);
  throw ValueError(fmt::format(R"(gelu: approximate is "{}". Use "none" or "tanh".)", approximate));
}

Tensor dropout(const Tensor& key, const Tensor& x, const Tensor& p, bool training) {
  const trace::Within within("dropout");
  // Also where it is not used: PyTorch's dropout(x, p, False) would return p.
  if (key.dtype() != uint32 || key.shape() != Shape{2}) {
    throw TypeError(
        fmt::format("dropout: the key is {}{}, not uint32(2,). Call it as dropout(key, x, p), with "
                    "a key from random.key(seed).",
                    to_string(key.dtype()), to_string(key.shape())));
  }
  Tensor values = promote("dropout", Domain::floating, {x})[0];
  const Tensor share = checked_fraction("dropout", "p", p, working_dtype(values.dtype()));
  if (!training || known_scalar(p) == 0.0) return values;
  // Drawn in one dtype, so that a key drops the same elements with and without autocast.
  const Tensor draws = random::uniform(going_with(key, x), x.shape(), {.dtype = float32});
  const Tensor kept = cast(values, share.dtype()) * reciprocal(one_minus(share));
  return cast(constant_where(draws < cast(share, float32), 0, kept), values.dtype());
}

}  // namespace jacana::nn
