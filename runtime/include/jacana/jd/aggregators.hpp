#pragma once

#include "jacana/jd/weightings.hpp"

namespace jacana::jd {

namespace detail {
struct AggregatorRule;
}

/// Turns a Jacobian, with one loss's gradient in each row, into one direction. The classes below add nothing
/// but a constructor.
///
/// It works on a real matrix, in float32 or wider. A complex column counts as two real ones, side by side.
class Aggregator : public Stateful {
 public:
  /// Any function from a matrix to a vector.
  template <std::convertible_to<TensorFunction> F>
    requires(!std::derived_from<F, Aggregator>)
  Aggregator(F f) : rule_(rule_calling(std::move(f))) {}

  /// From (m, n) to (n,), in the Jacobian's dtype.
  Tensor operator()(const Tensor& jacobian) const;
  /// Puts it back as it was constructed, with its random numbers starting over.
  void reset() const;
  /// What weighs the rows, if anything does. It shares this aggregator's state.
  std::optional<Weighting> weighting() const;

  void list_state(std::vector<state::Entry>& entries) const override;
  const detail::AggregatorRule& internal() const { return *rule_; }

 protected:
  explicit Aggregator(detail::AggregatorRule rule);

 private:
  static std::shared_ptr<const detail::AggregatorRule> rule_calling(TensorFunction f);

  std::shared_ptr<const detail::AggregatorRule> rule_;
};

/// J^T weighting(J).
struct WeightedAggregator : Aggregator {
  explicit WeightedAggregator(const Weighting& weighting);
};

/// J^T gramian_weighting(J J^T).
struct GramianWeightedAggregator : Aggregator {
  explicit GramianWeightedAggregator(const Weighting& gramian_weighting);
};

struct NashMTLOptions {
  double max_norm = 1;                    ///< Of the direction, or 0 for no limit.
  std::int64_t update_weights_every = 1;  ///< The calls between use the last weights.
  std::int64_t optim_niter = 20;
};
/// Weighs the rows by the w > 0 with (G w)_i = 1 / w_i.
struct NashMTL : Aggregator {
  explicit NashMTL(std::int64_t n_tasks, const NashMTLOptions& options = {});
};

struct ConFIGOptions {
  std::optional<Tensor> pref_vector;  ///< Ones by default.
};
/// The direction whose cosines with the rows are in proportion to the preferences.
struct ConFIG : Aggregator {
  explicit ConFIG(const ConFIGOptions& options = {});
};

struct GradDropOptions {
  TensorFunction f;            ///< From the columns' shares of positive mass to their chances of keeping it.
  std::optional<Tensor> leak;  ///< For each row, how much of a dropped entry stays.
  std::optional<std::int64_t> seed;
};
/// Sums the entries of one random sign in each column.
struct GradDrop : Aggregator {
  explicit GradDrop(const GradDropOptions& options = {});
};

/// The mean of each column without its `trim_number` lowest and highest entries.
struct TrimmedMean : Aggregator {
  explicit TrimmedMean(std::int64_t trim_number);
};

// Each of the rest combines the rows by the weighting of its name.

struct Mean : WeightedAggregator {
  Mean() : WeightedAggregator(MeanWeighting()) {}
};

struct Sum : WeightedAggregator {
  Sum() : WeightedAggregator(SumWeighting()) {}
};

struct Constant : WeightedAggregator {
  explicit Constant(const Tensor& weights) : WeightedAggregator(ConstantWeighting(weights)) {}
};

struct Random : WeightedAggregator {
  explicit Random(const SeedOption& options = {}) : WeightedAggregator(RandomWeighting(options)) {}
};

struct ExcessMTL : WeightedAggregator {
  explicit ExcessMTL(const ExcessMTLOptions& options = {})
      : WeightedAggregator(ExcessMTLWeighting(options)) {}
};

struct UPGrad : GramianWeightedAggregator {
  explicit UPGrad(const ProjectionOptions& options = {})
      : GramianWeightedAggregator(UPGradWeighting(options)) {}
};

struct DualProj : GramianWeightedAggregator {
  explicit DualProj(const ProjectionOptions& options = {})
      : GramianWeightedAggregator(DualProjWeighting(options)) {}
};

struct MGDA : GramianWeightedAggregator {
  explicit MGDA(const MGDAOptions& options = {}) : GramianWeightedAggregator(MGDAWeighting(options)) {}
};

struct CAGrad : GramianWeightedAggregator {
  explicit CAGrad(double c, const CAGradOptions& options = {})
      : GramianWeightedAggregator(CAGradWeighting(c, options)) {}
};

struct FairGrad : GramianWeightedAggregator {
  explicit FairGrad(double alpha, const FairGradOptions& options = {})
      : GramianWeightedAggregator(FairGradWeighting(alpha, options)) {}
};

struct IMTLG : GramianWeightedAggregator {
  IMTLG() : GramianWeightedAggregator(IMTLGWeighting()) {}
};

struct AlignedMTL : GramianWeightedAggregator {
  explicit AlignedMTL(const AlignedMTLOptions& options = {})
      : GramianWeightedAggregator(AlignedMTLWeighting(options)) {}
};

struct PCGrad : GramianWeightedAggregator {
  explicit PCGrad(const SeedOption& options = {}) : GramianWeightedAggregator(PCGradWeighting(options)) {}
};

struct GradVac : GramianWeightedAggregator {
  explicit GradVac(const GradVacOptions& options = {})
      : GramianWeightedAggregator(GradVacWeighting(options)) {}
};

struct Krum : GramianWeightedAggregator {
  explicit Krum(std::int64_t n_byzantine, const KrumOptions& options = {})
      : GramianWeightedAggregator(KrumWeighting(n_byzantine, options)) {}
};

}  // namespace jacana::jd
