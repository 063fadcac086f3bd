#include <cmath>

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

class SgdMethod : public Optimizer::Method {
 public:
  SgdMethod(const std::vector<Variable>& params, double lr, const SGDOptions& options)
      : Method("SGD", params, lr, std::vector<Buffer>(options.momentum == 0 ? 0 : 1, {"momentum"})),
        options_(options) {
    check_not_negative("SGD", "momentum", options.momentum);
    check_not_negative("SGD", "weight_decay", options.weight_decay);
    if (options.nesterov && options.momentum == 0)
      throw ValueError("SGD: nesterov needs a momentum. Give one above 0.");
  }

 private:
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

class AdamMethod : public Optimizer::Method {
 public:
  enum class Decay : std::uint8_t { in_gradient, decoupled };

  AdamMethod(std::string_view name, const std::vector<Variable>& params, double lr,
             const AdamOptions& options, Decay decay)
      : Method(name, params, lr, {{"step", true}, {"exp_avg"}, {"exp_avg_sq"}}),
        betas_(options.betas),
        eps_(options.eps),
        weight_decay_(options.weight_decay.value_or(decay == Decay::decoupled ? 0.01 : 0)),
        decay_(decay) {
    for (const double beta : betas_) check_proper_fraction(name, "a beta", beta);
    check_not_negative(name, "eps", eps_);
    check_not_negative(name, "weight_decay", weight_decay_);
  }

 private:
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

}  // namespace

SGD::SGD(const std::vector<Variable>& params, double lr, const SGDOptions& options)
    : Optimizer(std::make_shared<SgdMethod>(params, lr, options)) {}

Adam::Adam(const std::vector<Variable>& params, double lr, const AdamOptions& options)
    : Optimizer(std::make_shared<AdamMethod>("Adam", params, lr, options, AdamMethod::Decay::in_gradient)) {}

AdamW::AdamW(const std::vector<Variable>& params, double lr, const AdamOptions& options)
    : Optimizer(std::make_shared<AdamMethod>("AdamW", params, lr, options, AdamMethod::Decay::decoupled)) {}

}  // namespace jacana::optim
