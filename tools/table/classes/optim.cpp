#include "jacana/optim.hpp"

#include "tools/table/classes/stateful.hpp"
#include "tools/table/host_lock.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

using namespace optim;

const Optimizer& optimizer_in(const Value& value, std::string_view function) {
  const auto* held =
      dynamic_cast<const Optimizer*>(value.instance() ? value.instance()->stateful() : nullptr);
  if (held == nullptr) Argument{&value, function, "optimizer"}.reject("an optimizer of optim");
  return *held;
}

Tensor step(const Value& self) {
  const Optimizer& optimizer = optimizer_in(self, "step");
  const Unlocked unlocked;
  return optimizer.step();
}

template <class Kind>
Class optimizer_class(const Entry& constructor) {
  return {std::type_identity<Kind>(),
          constructor,
          with_state_methods({
              {"step(self)", step,
               "Moves the Variables, unless a gradient is not finite. Returns whether it did."},
              {"zero_grad(self)", +[](const Value& self) { optimizer_in(self, "zero_grad").zero_grad(); },
               "Sets each .grad and .jac to None."},
          }),
          {
              {"lr(self)", +[](const Value& self) { return optimizer_in(self, "lr").lr(); },
               "The learning rate, live under jit."},
              {"lr(self, value)",
               +[](const Value& self, const Tensor& rate) { optimizer_in(self, "lr").set_lr(rate); }, ""},
          }};
}

Value make_sgd(const Value& params, double lr, const SGDOptions& options) {
  return make_instance<SGD>(variables_in({&params, "SGD", "params"}), lr, options);
}

template <class Kind>
Value make_adam(const Value& params, double lr, const std::optional<std::vector<double>>& betas, double eps,
                double weight_decay) {
  constexpr std::string_view name = std::is_same_v<Kind, Adam> ? "Adam" : "AdamW";
  AdamOptions options{.eps = eps, .weight_decay = weight_decay};
  if (betas && betas->size() != 2)
    throw ValueError(std::string(name) + ": betas must be two numbers, such as (0.9, 0.999).");
  if (betas) options.betas = {betas->front(), betas->back()};
  return make_instance<Kind>(variables_in({&params, name, "params"}), lr, options);
}

using Scale = const Self<LossScale>&;

Value scale_losses(Scale self, const Value& losses) {
  return map_data(
      losses, [&](const Value& loss) { return Value(self->scale(read_as<Tensor>(loss, "scale", "loss"))); });
}

void unscale(Scale self, const Value& params) {
  const std::vector<Variable> variables = variables_in({&params, "unscale", "params"});
  const Unlocked unlocked;
  self->unscale(variables);
}

Tensor scaled_step(Scale self, const Value& optimizer) {
  const Optimizer& held = optimizer_in(optimizer, "step");
  const Unlocked unlocked;
  return self->step(held);
}

}  // namespace

Class sgd_class() {
  return optimizer_class<SGD>(
      {"optim.SGD(params, lr=1e-3, momentum=0.0, *, weight_decay=0.0, nesterov=False)", make_sgd,
       "Gradient descent, with momentum if asked."});
}

Class adam_class() {
  return optimizer_class<Adam>({"optim.Adam(params, lr=1e-3, betas=None, eps=1e-8, weight_decay=0.0)",
                                make_adam<Adam>, "Adam. betas is (0.9, 0.999) by default."});
}

Class adamw_class() {
  return optimizer_class<AdamW>({"optim.AdamW(params, lr=1e-3, betas=None, eps=1e-8, weight_decay=0.01)",
                                 make_adam<AdamW>,
                                 "Adam with weight decay applied to the Variables directly."});
}

Class loss_scale_class() {
  return {std::type_identity<LossScale>(),
          {"optim.LossScale(initial=32768.0, growth_interval=2000)",
           +[](const LossScaleOptions& options) { return make_instance<LossScale>(options); },
           "Keeps small half-precision gradients from underflowing."},
          with_state_methods({
              {"scale(self, loss)", scale_losses, "The loss, or nest of losses, times the scale."},
              {"unscale(self, params)", unscale, "Divides each .grad and .jac by the scale."},
              {"step(self, optimizer)", scaled_step,
               "Steps if all was finite, and adjusts the scale. Returns whether it stepped."},
          }),
          {{"value(self)", +[](Scale self) { return self->value(); }, "The scale."}}};
}

}  // namespace jacana::tools
