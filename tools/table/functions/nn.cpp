#include "jacana/nn.hpp"

#include "jacana/variable.hpp"
#include "tools/table/class.hpp"
#include "tools/table/host_lock.hpp"

namespace jacana::tools {
namespace {

/// Under autocast too, a Variable gives all its digits.
Tensor statistic_in(const Argument& argument) {
  if (const Variable* variable = held_by<Variable>(*argument.value)) return variable->true_value();
  if (argument.value->is_none()) argument.reject("a tensor or a Variable, unless training is True");
  return read_as<Tensor>(*argument.value, argument.function, argument.name);
}

const Variable& running_variable_in(const Argument& argument) {
  const Variable* variable = held_by<Variable>(*argument.value);
  if (variable == nullptr) argument.reject("a Variable for training to update (or both statistics None)");
  return *variable;
}

Tensor any_batch_norm(const Tensor& x, const Value& running_mean, const Value& running_var,
                      const std::optional<Tensor>& weight, const std::optional<Tensor>& bias, bool training,
                      const Tensor& momentum, double eps) {
  const Argument mean{&running_mean, "batch_norm", "running_mean"};
  const Argument variance{&running_var, "batch_norm", "running_var"};
  const nn::ChannelNormOptions options{weight, bias, eps};
  if (!training) return nn::batch_norm_inference(x, statistic_in(mean), statistic_in(variance), options);
  if (running_mean.is_none() && running_var.is_none()) return nn::batch_norm(x, options);
  const Variable means = running_variable_in(mean);
  const Variable variances = running_variable_in(variance);
  const Unlocked unlocked;
  return nn::batch_norm_training(x, means, variances, options, momentum);
}

}  // namespace

Entries nn_functions() {
  return {
      {"nn.batch_norm(x, /, running_mean, running_var, weight=None, bias=None, training=False, momentum=0.1, "
       "eps=1e-5)",
       any_batch_norm,
       "Normalizes each channel of (batch, channels, ...) by the running statistics. In training it uses the "
       "batch's own, and moves the running ones, which are then Variables or None, towards those."},
  };
}

}  // namespace jacana::tools
