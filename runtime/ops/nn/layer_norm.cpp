#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "jacana/nn.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/reduce.hpp"

namespace jacana::nn {

using namespace ops;

Tensor layer_norm(const Tensor& x, const LayerNormOptions& options) {
  const trace::Within within("layer_norm");
  if (!(options.eps >= 0))
    throw ValueError(fmt::format("layer_norm: eps is {}, but cannot be negative.", options.eps));
  const ReduceOptions over{checked_axes("layer_norm", options.axis, x.ndim()), true};
  const Tensors operands =
      promote("layer_norm", Domain::floating, {x, options.weight.value_or(1), options.bias.value_or(0)});
  for (const Tensor& operand : operands) check_broadcasts("layer_norm", operand.shape(), x.shape());
  const DType dtype = operands[0].dtype();
  const DType working = working_dtype(dtype);
  const Tensor deviation = cast(operands[0], working) - mean(cast(operands[0], working), over);
  Tensor result = deviation * reciprocal(sqrt(mean(square(deviation), over) + options.eps));
  if (options.weight) result = result * cast(operands[1], working);
  if (options.bias) result = result + cast(operands[2], working);
  return cast(result, dtype);
}

}  // namespace jacana::nn
