#pragma once

#include "jacana/jd/weightings.hpp"
#include "jacana/variable.hpp"

/// The alternative to aggregating gradients: reducing the losses to one, for an ordinary gradient.
namespace jacana::jd::scalarize {

namespace detail {
struct Rule;
}

/// Takes losses L of any shape. Weights and references have that shape too, or are flat.
/// Losses that are not finite teach a scalarizer that has state nothing.
class Scalarizer : public Stateful {
 public:
  /// A scalar in the dtype of the losses.
  Tensor operator()(const Tensor& losses) const;
  /// Puts it back as it was constructed.
  void reset() const;
  /// Those that an optimizer should train with the model's.
  std::vector<Variable> parameters() const;

  void list_state(std::vector<state::Entry>& entries) const override;

 protected:
  explicit Scalarizer(std::shared_ptr<const detail::Rule> rule) : rule_(std::move(rule)) {}
  const detail::Rule& rule() const { return *rule_; }

 private:
  std::shared_ptr<const detail::Rule> rule_;
};

struct Mean : Scalarizer {
  Mean();
};

struct Sum : Scalarizer {
  Sum();
};

struct Constant : Scalarizer {
  explicit Constant(const Tensor& weights);
};

/// Weighs by the softmax of fresh standard normals.
struct Random : Scalarizer {
  explicit Random(const SeedOption& options = {});
};

/// exp(mean(log L)). A negative loss throws, under `jit` too.
struct GeometricMean : Scalarizer {
  GeometricMean();
};

struct STCHOptions {
  std::optional<Tensor> weights;  ///< 1/m each by default.
  std::optional<Tensor> reference;
};
/// Smooth Tchebycheff: mu logsumexp(weights (L - reference) / mu).
struct STCH : Scalarizer {
  explicit STCH(double mu, const STCHOptions& options = {});
};

/// weights . L - lambda cos(weights, L).
struct COSMOS : Scalarizer {
  COSMOS(double lambda, const Tensor& weights);
};

struct PBIOptions {
  std::optional<Tensor> reference;
};
/// The component of L - reference along `weights`, plus `theta` times its distance from that line.
struct PBI : Scalarizer {
  PBI(double theta, const Tensor& weights, const PBIOptions& options = {});
};

/// Uncertainty weighting: sum(exp(-s) L + s) / 2, where s is a trainable Variable that starts at 0.
struct UW : Scalarizer {
  explicit UW(const Shape& shape);
  /// One whose s is this Variable.
  static UW sharing(const Variable& log_var);

 private:
  UW(std::in_place_t /*tag*/, const Variable& log_var);
};

/// sum(exp(s) L - s), where s is a trainable Variable that starts at 0.
struct IMTLL : Scalarizer {
  explicit IMTLL(const Shape& shape);
  /// One whose s is this Variable.
  static IMTLL sharing(const Variable& log_scale);

 private:
  IMTLL(std::in_place_t /*tag*/, const Variable& log_scale);
};

struct DWAOptions {
  double temperature = 2;
};
/// Dynamic weight average: the losses that fell least over the last two epochs count most.
struct DWA : Scalarizer {
  explicit DWA(const DWAOptions& options = {});
  /// Ends an epoch, unless there has been no call since the last.
  void step() const;
};

struct FAMOOptions {
  std::optional<Tensor> min_losses;
  double lr = 0.025;
  double weight_decay = 1e-3;
};
/// Learns weights under which all losses fall at one relative rate.
struct FAMO : Scalarizer {
  explicit FAMO(const Shape& shape, const FAMOOptions& options = {});
  /// Learns from the losses of the last call's batch, computed again after the model's update.
  void update(const Tensor& losses) const;
};

}  // namespace jacana::jd::scalarize
