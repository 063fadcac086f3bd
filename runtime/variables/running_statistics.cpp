// The one layer that changes Variables.
#include <fmt/core.h>

#include "jacana/variable.hpp"
#include "runtime/ops/nn/fraction.hpp"
#include "runtime/ops/nn/norms.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/variables/mirroring.hpp"

namespace jacana::nn {

Tensor batch_norm_training(const Tensor& x, const Variable& running_mean, const Variable& running_var,
                           const ChannelNormOptions& options, const Tensor& momentum) {
  const ops::BatchNormalized batch = ops::batch_normalized(x, options);
  const Tensor share = ops::checked_fraction("batch_norm", "momentum", momentum, batch.mean.dtype());
  if (running_mean.identity() == running_var.identity())
    throw ValueError("batch_norm: running_mean and running_var are one Variable. Make one for each.");
  state::Transaction changes("batch_norm");
  const auto follow = [&](std::string_view name, const Variable& running, const Tensor& statistic) {
    ops::check_per_channel("batch_norm", name, running.shape(), x);
    if (!is_floating(running.true_dtype())) {
      throw TypeError(
          fmt::format("batch_norm: {} is {}. Give it a float dtype.", name, to_string(running.true_dtype())));
    }
    if (x.size() == 0) return;
    const Tensor next = (stop_gradient(running.true_value()) * ops::one_minus(share)) +
                        ops::moved(stop_gradient(statistic) * share, running.internal().type.device);
    changes.set(state::slot_of(running),
                distribute::aggregated("batch_norm", running, ops::cast(next, running.true_dtype())));
  };
  follow("running_mean", running_mean, batch.mean);
  follow("running_var", running_var, batch.unbiased_variance);
  changes.commit();
  return batch.result;
}

}  // namespace jacana::nn
