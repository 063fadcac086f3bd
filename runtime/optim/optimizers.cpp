#include <cmath>
#include <numbers>

#include "jacana/dtype_info.hpp"
#include "jacana/elementwise.hpp"
#include "runtime/optim/hyperparameters.hpp"
#include "runtime/optim/method.hpp"
#include "runtime/optim/moments.hpp"
#include "runtime/primitives/elementwise_rule.hpp"

namespace jacana::optim {
namespace {

/// A float64 scalar, ready to scale `x`.
Tensor factor_for(const Tensor& scalar, const Tensor& x) { return ops::cast(scalar, real_dtype(x.dtype())); }

class SgdRule : public UpdateRule {
 public:
  explicit SgdRule(const SGDOptions& options) : options_(options) {
    check_not_negative("SGD", "momentum", options.momentum);
    check_not_negative("SGD", "weight_decay", options.weight_decay);
    if (options.nesterov && options.momentum == 0)
      throw ValueError("SGD: nesterov needs a momentum. Give one above 0.");
  }

 private:
  std::vector<Buffer> buffers() const override {
    return std::vector<Buffer>(options_.momentum == 0 ? 0 : 1, {"momentum"});
  }

  Tensors advance(const Tensor& value, const Tensor& gradient, const Tensors& buffers,
                  const Tensor& lr) const override {
    const Tensor decayed = options_.weight_decay == 0 ? gradient : gradient + (options_.weight_decay * value);
    if (buffers.empty()) return {value - (factor_for(lr, value) * decayed)};
    const Tensor velocity = (options_.momentum * buffers[0]) + decayed;
    const Tensor direction = options_.nesterov ? decayed + (options_.momentum * velocity) : velocity;
    return {value - (factor_for(lr, value) * direction), velocity};
  }

  SGDOptions options_;
};

class AdamRule : public UpdateRule {
 public:
  enum class Decay : std::uint8_t { in_gradient, decoupled };

  AdamRule(const AdamOptions& options, std::string_view name, Decay decay)
      : betas_(options.betas),
        eps_(options.eps),
        weight_decay_(options.weight_decay.value_or(decay == Decay::decoupled ? 0.01 : 0)),
        decay_(decay) {
    for (const double beta : betas_) check_proper_fraction(name, "a beta", beta);
    check_not_negative(name, "eps", eps_);
    check_not_negative(name, "weight_decay", weight_decay_);
  }

 private:
  std::vector<Buffer> buffers() const override { return {{"step", true}, {"exp_avg"}, {"exp_avg_sq"}}; }

  Tensors advance(const Tensor& value, const Tensor& gradient, const Tensors& buffers,
                  const Tensor& lr) const override {
    const Tensor count = buffers[0] + 1;
    const Tensors own =
        advance_real(real(value), real(gradient), count, real(buffers[1]), real(buffers[2]), lr);
    if (!is_complex(value.dtype())) return {own[0], count, own[1], own[2]};
    // A complex number counts as two real ones.
    const Tensors other =
        advance_real(imag(value), imag(gradient), count, imag(buffers[1]), imag(buffers[2]), lr);
    return {make_complex(own[0], other[0]), count, make_complex(own[1], other[1]),
            make_complex(own[2], other[2])};
  }

  /// The new value, mean and mean square.
  Tensors advance_real(Tensor value, Tensor gradient, const Tensor& count, const Tensor& mean,
                       const Tensor& mean_square, const Tensor& lr) const {
    if (weight_decay_ != 0 && decay_ == Decay::in_gradient) gradient = gradient + (weight_decay_ * value);
    if (weight_decay_ != 0 && decay_ == Decay::decoupled)
      value = value * factor_for(1 - (lr * weight_decay_), value);
    const Tensor first = next_mean(mean, gradient, betas_[0]);
    const Tensor second = next_mean_square(mean_square, gradient, betas_[1], eps_);
    const auto correction = [&](double beta) { return -expm1(ops::cast(count, float64) * std::log(beta)); };
    const Tensor denominator = (root_of(second) * factor_for(1 / sqrt(correction(betas_[1])), value)) + eps_;
    // With no eps, a gradient that was always zero must move nothing.
    const bool has_eps = eps_ >= finfo(value.dtype()).smallest_normal;
    const Tensor direction =
        has_eps ? first / denominator : where(denominator == 0, denominator, first / denominator);
    return {value - (factor_for(lr / correction(betas_[0]), value) * direction), first, second};
  }

  std::array<double, 2> betas_;
  double eps_;
  double weight_decay_;
  Decay decay_;
};

class RmsPropRule : public UpdateRule {
 public:
  explicit RmsPropRule(const RMSpropOptions& options) : options_(options) {
    check_proper_fraction("RMSprop", "alpha", options.alpha);
    check_not_negative("RMSprop", "eps", options.eps);
    check_not_negative("RMSprop", "weight_decay", options.weight_decay);
    check_not_negative("RMSprop", "momentum", options.momentum);
  }

 private:
  std::vector<Buffer> buffers() const override {
    std::vector<Buffer> all = {{"square_avg"}};
    if (options_.centered) all.push_back({"grad_avg"});
    if (options_.momentum != 0) all.push_back({"momentum"});
    return all;
  }

  Tensors advance(const Tensor& value, const Tensor& gradient, const Tensors& buffers,
                  const Tensor& lr) const override {
    const auto on_part = [&](Tensor (*part)(const Tensor&)) {
      Tensors own;
      for (const Tensor& buffer : buffers) own.push_back(part(buffer));
      return advance_real(part(value), part(gradient), own, lr);
    };
    Tensors next = on_part(real);
    if (!is_complex(value.dtype())) return next;
    const Tensors other = on_part(imag);
    for (std::size_t i = 0; i < next.size(); ++i) next[i] = make_complex(next[i], other[i]);
    return next;
  }

  Tensors advance_real(const Tensor& value, Tensor gradient, const Tensors& buffers, const Tensor& lr) const {
    if (options_.weight_decay != 0) gradient = gradient + (options_.weight_decay * value);
    Tensors next = {value, next_mean_square(buffers[0], gradient, options_.alpha, options_.eps)};
    Tensor spread = root_of(next[1]);
    if (options_.centered) {
      next.push_back(next_mean(buffers[1], gradient, options_.alpha));
      // As a product of roots, the variance cannot overflow. Rounding must not make it negative.
      const Tensor mean = abs(next.back());
      spread = sqrt(maximum(spread - mean, 0)) * sqrt((spread / 2) + (mean / 2)) * std::numbers::sqrt2;
    }
    const Tensor denominator = spread + options_.eps;
    // With no eps, a gradient that was always zero must move nothing.
    Tensor direction = where(denominator == 0, denominator, gradient / denominator);
    if (options_.momentum != 0)
      direction = next.emplace_back((options_.momentum * buffers.back()) + direction);
    next[0] = value - (factor_for(lr, value) * direction);
    return next;
  }

  RMSpropOptions options_;
};

template <class Rule, class Options, class... More>
std::shared_ptr<const Optimizer::Method> method_of(std::string_view name, const Groups<Options>& groups,
                                                   More... more) {
  Groups<std::shared_ptr<const UpdateRule>> ruled;
  for (const Group<Options>& group : groups)
    ruled.push_back({group.params, group.lr, std::make_shared<const Rule>(group.options, more...)});
  return std::make_shared<const Optimizer::Method>(name, std::move(ruled));
}

}  // namespace

SGD::SGD(std::in_place_t /*tag*/, const Groups<SGDOptions>& groups)
    : Optimizer(method_of<SgdRule>("SGD", groups)) {}

SGD::SGD(const std::vector<Variable>& params, double lr, const SGDOptions& options)
    : SGD(Groups<SGDOptions>{{params, lr, options}}) {}

Adam::Adam(std::in_place_t /*tag*/, const Groups<AdamOptions>& groups)
    : Optimizer(method_of<AdamRule>("Adam", groups, "Adam", AdamRule::Decay::in_gradient)) {}

Adam::Adam(const std::vector<Variable>& params, double lr, const AdamOptions& options)
    : Adam(Groups<AdamOptions>{{params, lr, options}}) {}

AdamW::AdamW(std::in_place_t /*tag*/, const Groups<AdamOptions>& groups)
    : Optimizer(method_of<AdamRule>("AdamW", groups, "AdamW", AdamRule::Decay::decoupled)) {}

AdamW::AdamW(const std::vector<Variable>& params, double lr, const AdamOptions& options)
    : AdamW(Groups<AdamOptions>{{params, lr, options}}) {}

RMSprop::RMSprop(std::in_place_t /*tag*/, const Groups<RMSpropOptions>& groups)
    : Optimizer(method_of<RmsPropRule>("RMSprop", groups)) {}

RMSprop::RMSprop(const std::vector<Variable>& params, double lr, const RMSpropOptions& options)
    : RMSprop(Groups<RMSpropOptions>{{params, lr, options}}) {}

}  // namespace jacana::optim
