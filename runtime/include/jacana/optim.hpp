#pragma once

#include <array>

#include "jacana/stateful.hpp"
#include "jacana/variable.hpp"

/// Optimizers, with PyTorch's formulas and defaults. All their state is live under `jit`, and float32 or
/// wider. A Variable listed more than once counts once, at its first position.
namespace jacana::optim {

/// Variables with a rate and options of their own. No Variable may be in two groups of an optimizer.
template <class Options>
struct Group {
  std::vector<Variable> params;
  double lr = 1e-3;
  Options options = {};
};

/// The constructors that take these are templates, so that no list of Variables in braces is taken for one.
template <class Options>
using Groups = std::vector<Group<Options>>;

/// Copies are handles to one optimizer.
class Optimizer : public Stateful {
 public:
  /// Moves each Variable that has a `grad`, at its true precision. If any of those gradients is not finite,
  /// no Variable and no state changes. Returns a bool scalar: whether the step was taken.
  Tensor step() const;
  /// Clears the `grad` and the `jac` of each Variable.
  void zero_grad() const;

  /// A float64 scalar, or with several groups a vector.
  Tensor lr() const;
  /// A scalar sets the rate of every group.
  void set_lr(const Tensor& rate) const;
  const std::vector<Variable>& params() const;

  void list_state(std::vector<state::Entry>& entries) const override;

  class Method;
  const Method& internal() const { return *method_; }

 protected:
  explicit Optimizer(std::shared_ptr<const Method> method) : method_(std::move(method)) {}

 private:
  std::shared_ptr<const Method> method_;
};

struct SGDOptions {
  double momentum = 0;
  double weight_decay = 0;
  bool nesterov = false;
};

class SGD : public Optimizer {
 public:
  explicit SGD(const std::vector<Variable>& params, double lr = 1e-3, const SGDOptions& options = {});
  template <std::same_as<SGDOptions> Options>
  explicit SGD(const Groups<Options>& groups) : SGD(std::in_place, groups) {}

 private:
  SGD(std::in_place_t /*tag*/, const Groups<SGDOptions>& groups);
};

struct AdamOptions {
  std::array<double, 2> betas = {0.9, 0.999};
  double eps = 1e-8;
  std::optional<double> weight_decay;  ///< By default 0 for Adam, and 0.01 for AdamW.
};

/// Weight decay is added to the gradient.
class Adam : public Optimizer {
 public:
  explicit Adam(const std::vector<Variable>& params, double lr = 1e-3, const AdamOptions& options = {});
  template <std::same_as<AdamOptions> Options>
  explicit Adam(const Groups<Options>& groups) : Adam(std::in_place, groups) {}

 private:
  Adam(std::in_place_t /*tag*/, const Groups<AdamOptions>& groups);
};

/// Weight decay shrinks the Variable directly.
class AdamW : public Optimizer {
 public:
  explicit AdamW(const std::vector<Variable>& params, double lr = 1e-3, const AdamOptions& options = {});
  template <std::same_as<AdamOptions> Options>
  explicit AdamW(const Groups<Options>& groups) : AdamW(std::in_place, groups) {}

 private:
  AdamW(std::in_place_t /*tag*/, const Groups<AdamOptions>& groups);
};

struct RMSpropOptions {
  double alpha = 0.99;
  double eps = 1e-8;
  double weight_decay = 0;
  double momentum = 0;
  bool centered = false;  ///< Divides by the gradient's standard deviation, and not its root mean square.
};

class RMSprop : public Optimizer {
 public:
  explicit RMSprop(const std::vector<Variable>& params, double lr = 1e-2, const RMSpropOptions& options = {});
  template <std::same_as<RMSpropOptions> Options>
  explicit RMSprop(const Groups<Options>& groups) : RMSprop(std::in_place, groups) {}

 private:
  RMSprop(std::in_place_t /*tag*/, const Groups<RMSpropOptions>& groups);
};

/// Scales all the `grad`s by one factor, so that their joint norm is at most `max_norm`. Returns that norm as
/// it was, a float64 scalar. A gradient that is not finite stays so.
Tensor clip_grad_norm(const std::vector<Variable>& params, const Tensor& max_norm, double norm_type = 2);
/// Clips each finite element of each `grad` to [-clip_value, clip_value].
void clip_grad_value(const std::vector<Variable>& params, const Tensor& clip_value);

struct LossScaleOptions {
  double initial = 32768;
  std::int64_t growth_interval = 2000;  ///< The scale doubles after this many good steps in a row.
};

/// Keeps small half-precision gradients from underflowing. Copies are handles to one scale.
class LossScale : public Stateful {
 public:
  explicit LossScale(const LossScaleOptions& options = {});

  /// A float32 scalar.
  Tensor value() const;
  /// The loss times the scale, in float32 or wider.
  Tensor scale(const Tensor& loss) const;
  /// Divides each `grad` and `jac` by the scale, and notes for `step` whether all were finite.
  void unscale(const std::vector<Variable>& params) const;
  /// Steps if all that `unscale` saw, and each gradient now, is finite; otherwise halves the scale.
  /// Returns a bool scalar: whether the step was taken.
  Tensor step(const Optimizer& optimizer) const;

  void list_state(std::vector<state::Entry>& entries) const override;

 private:
  std::int64_t growth_interval_;
  Variable scale_;
  Variable good_steps_;
  Variable all_finite_;
};

}  // namespace jacana::optim
