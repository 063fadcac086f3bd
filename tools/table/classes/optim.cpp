#include "jacana/optim.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jacana/schedules.hpp"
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
               "The learning rate, live under jit. With several groups, a vector."},
              {"lr(self, value)",
               +[](const Value& self, const Tensor& rate) { optimizer_in(self, "lr").set_lr(rate); }, ""},
          }};
}

void read_betas(const Argument& argument, std::array<double, 2>& betas) {
  const auto given = read_as<std::optional<std::vector<double>>>(*argument.value, argument.function, "betas");
  if (!given) return;
  if (given->size() != 2)
    throw ValueError(std::string(argument.function) + ": betas must be two numbers, such as (0.9, 0.999).");
  betas = {given->front(), given->back()};
}

/// Reads the option if it has this name.
template <class T>
bool read_if(const Argument& option, std::string_view name, T& out) {
  if (option.name == name) read(option, out);
  return option.name == name;
}

bool read_option(const Argument& option, SGDOptions& out) {
  return read_if(option, "momentum", out.momentum) || read_if(option, "weight_decay", out.weight_decay) ||
         read_if(option, "nesterov", out.nesterov);
}

bool read_option(const Argument& option, AdamOptions& out) {
  if (option.name == "betas") read_betas(option, out.betas);
  return option.name == "betas" || read_if(option, "eps", out.eps) ||
         read_if(option, "weight_decay", out.weight_decay);
}

bool read_option(const Argument& option, RMSpropOptions& out) {
  return read_if(option, "alpha", out.alpha) || read_if(option, "eps", out.eps) ||
         read_if(option, "weight_decay", out.weight_decay) || read_if(option, "momentum", out.momentum) ||
         read_if(option, "centered", out.centered);
}

bool is_group(const Value& value) {
  const ContainerPtr dict = value.open();
  return dict && dict->is_dict() && dict->find("params");
}

/// A dict of layers may have the key "params" too, but then all its values are Variables or nests of them.
bool has_options(const Value& group) {
  const auto is_option = [](const Value& item) {
    const ContainerPtr list = item.open();
    if (list && (list->items.empty() || is_dataclass(*list))) return false;
    const Value& first = list ? list->items[0] : item;
    return !first.open() && !first.instance() && (!first.object() || first.to_tensor());
  };
  const ContainerPtr dict = group.open();
  return std::ranges::any_of(dict->items, is_option);
}

/// `params` is a nest of Variables, or a list of dicts that each have "params" and options.
template <class Kind, class Options>
Value make_optimizer(std::string_view name, const Value& params, double lr, const Options& options) {
  const Argument argument{&params, name, "params"};
  const Values items = argument.items();
  const auto is_plain = [](const Value& group) {
    return group.open()->items.size() == 1 || has_options(group);
  };
  const bool is_list = params.open() && !params.open()->is_dict();
  if (!is_list || items.empty() || !std::ranges::all_of(items, is_group) ||
      !std::ranges::all_of(items, is_plain))
    return make_instance<Kind>(variables_in(argument), lr, options);
  Groups<Options> groups;
  for (const Value& item : items) {
    const ContainerPtr dict = item.open();
    Group<Options>& group = groups.emplace_back(Group<Options>{{}, lr, options});
    for (std::size_t i = 0; i < dict->items.size(); ++i) {
      const auto key = read_as<std::string>(dict->keys[i], name, "each key of a group");
      const Argument option{&dict->items[i], name, key};
      if (key == "params") {
        group.params = variables_in(option);
      } else if (key != "name" && !read_if(option, "lr", group.lr) && !read_option(option, group.options)) {
        throw TypeError(
            fmt::format("{0}: a group has the key '{1}', which is no option of {0}. Remove it.", name, key));
      }
    }
  }
  return make_instance<Kind>(groups);
}

Value make_sgd(const Value& params, double lr, const SGDOptions& options) {
  return make_optimizer<SGD>("SGD", params, lr, options);
}

template <class Kind>
Value make_adam(const Value& params, double lr, const std::optional<Value>& betas, double eps,
                double weight_decay) {
  constexpr std::string_view name = std::is_same_v<Kind, Adam> ? "Adam" : "AdamW";
  AdamOptions options{.eps = eps, .weight_decay = weight_decay};
  if (betas) read_betas({&*betas, name, "betas"}, options.betas);
  return make_optimizer<Kind>(name, params, lr, options);
}

Value make_rmsprop(const Value& params, double lr, const RMSpropOptions& options) {
  return make_optimizer<RMSprop>("RMSprop", params, lr, options);
}

const Schedule& schedule_in(const Value& self) {
  const auto* held = dynamic_cast<const Schedule*>(self.instance() ? self.instance()->stateful() : nullptr);
  if (held == nullptr) Argument{&self, "step", "self"}.reject("a schedule of optim");
  return *held;
}

void advance_schedule(const Value& self) {
  const Schedule& schedule = schedule_in(self);
  const Unlocked unlocked;
  schedule.step();
}

template <class Kind, class... Parts>
Value make_schedule(const Argument& optimizer, const Parts&... parts) {
  return make_instance<Kind>(optimizer_in(*optimizer.value, optimizer.function), parts...);
}

Value make_lambda_schedule(const Argument& optimizer, const Callable& f, const WarmupOption& options) {
  const std::function<Tensor(const Tensor&)> factor = [f](const Tensor& count) {
    return read_as<Tensor>(f(Values{count}), "LambdaLR", "the result of lr_lambda");
  };
  return make_schedule<LambdaLR>(optimizer, factor, options);
}

template <class Kind>
Class schedule_class(const Entry& constructor) {
  return {
      std::type_identity<Kind>(),
      constructor,
      with_state_methods({{"step(self)", advance_schedule, "Counts a step, and sets the optimizer's lr."}}),
      {{"count(self)", +[](const Value& self) { return schedule_in(self).count(); }, "The steps so far."}}};
}

Tensor clip_norm(const Value& params, const Tensor& max_norm, double norm_type) {
  const std::vector<Variable> variables = variables_in({&params, "clip_grad_norm", "params"});
  const Unlocked unlocked;
  return clip_grad_norm(variables, max_norm, norm_type);
}

void clip_value(const Value& params, const Tensor& limit) {
  const std::vector<Variable> variables = variables_in({&params, "clip_grad_value", "params"});
  const Unlocked unlocked;
  clip_grad_value(variables, limit);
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

Class rmsprop_class() {
  return optimizer_class<RMSprop>(
      {"optim.RMSprop(params, lr=1e-2, alpha=0.99, eps=1e-8, weight_decay=0.0, momentum=0.0, centered=False)",
       make_rmsprop, "Divides each gradient by a running root mean square."});
}

std::vector<Class> schedule_classes() {
  return {
      schedule_class<StepLR>({"optim.StepLR(optimizer, step_size, gamma=0.1, *, warmup=0)",
                              make_schedule<StepLR, std::int64_t, DecayOptions>,
                              "Multiplies lr by gamma every step_size steps."}),
      schedule_class<MultiStepLR>({"optim.MultiStepLR(optimizer, milestones, gamma=0.1, *, warmup=0)",
                                   make_schedule<MultiStepLR, Shape, DecayOptions>,
                                   "Multiplies lr by gamma at each milestone."}),
      schedule_class<ExponentialLR>({"optim.ExponentialLR(optimizer, gamma, *, warmup=0)",
                                     make_schedule<ExponentialLR, double, WarmupOption>,
                                     "Multiplies lr by gamma at every step."}),
      schedule_class<LinearLR>({"optim.LinearLR(optimizer, start_factor=0.3333333333333333, end_factor=1.0, "
                                "total_iters=5, *, warmup=0)",
                                make_schedule<LinearLR, LinearLROptions>,
                                "Moves a factor of lr along a straight line, and then holds it."}),
      schedule_class<CosineAnnealingLR>(
          {"optim.CosineAnnealingLR(optimizer, T_max, eta_min=0.0, *, warmup=0)",
           make_schedule<CosineAnnealingLR, std::int64_t, CosineOptions>,
           "Takes lr along a cosine, to eta_min after T_max steps."}),
      schedule_class<LambdaLR>(
          {"optim.LambdaLR(optimizer, lr_lambda, *, warmup=0)", make_lambda_schedule,
           "Multiplies the initial lr by lr_lambda(count), where count is an integer tensor."}),
  };
}

Entries optim_functions() {
  return {
      {"optim.clip_grad_norm(params, max_norm, norm_type=2.0)", clip_norm,
       "Scales each .grad so that their joint norm is at most max_norm. Returns the norm as it was."},
      {"optim.clip_grad_value(params, clip_value)", clip_value, "Clips each finite element of each .grad."},
  };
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
