#pragma once

#include <functional>
#include <optional>

#include "jacana/stateful.hpp"

namespace jacana::jd {

namespace detail {
struct WeightingRule;
}

using TensorFunction = std::function<Tensor(const Tensor&)>;

/// Gives one weight for each row of a matrix. The classes below add nothing but a constructor.
///
/// Solvers work in float64, and their weights are constants to a tape. A weighting that reads a matrix that
/// is not finite gives NaN, and learns nothing from it.
class Weighting : public Stateful {
 public:
  /// Any function from a matrix to a vector.
  template <std::convertible_to<TensorFunction> F>
    requires(!std::derived_from<F, Weighting>)
  Weighting(F f) : rule_(rule_calling(std::move(f))) {}
  explicit Weighting(std::shared_ptr<const detail::WeightingRule> rule) : rule_(std::move(rule)) {}

  /// In the matrix's real dtype.
  Tensor operator()(const Tensor& matrix) const;
  /// Puts it back as it was constructed, with its random numbers starting over.
  void reset() const;

  void list_state(std::vector<state::Entry>& entries) const override;
  const detail::WeightingRule& internal() const { return *rule_; }

 protected:
  explicit Weighting(detail::WeightingRule rule);

 private:
  static std::shared_ptr<const detail::WeightingRule> rule_calling(TensorFunction f);

  std::shared_ptr<const detail::WeightingRule> rule_;
};

struct SeedOption {
  std::optional<std::int64_t> seed;  ///< By default, from the system's entropy.
};

// These take the Jacobian, and all but the last read only its number of rows.

struct MeanWeighting : Weighting {
  MeanWeighting();
};

struct SumWeighting : Weighting {
  SumWeighting();
};

struct ConstantWeighting : Weighting {
  explicit ConstantWeighting(const Tensor& weights);
};

/// The softmax of fresh standard normals.
struct RandomWeighting : Weighting {
  explicit RandomWeighting(const SeedOption& options = {});
};

struct ExcessMTLOptions {
  double robust_step_size = 1;
  std::int64_t n_warmup_steps = 0;
};
/// Multiplicative weights on each loss's excess risk. It keeps a float64 matrix of the Jacobian's size.
struct ExcessMTLWeighting : Weighting {
  explicit ExcessMTLWeighting(const ExcessMTLOptions& options = {});
};

// These take the Gramian, J J^T. A `pref_vector` is 1/m for each row by default, and is not normalised.

/// How UPGrad and DualProj regularise their quadratic programs.
class QuadprogProjector {
 public:
  struct Options {
    double norm_eps = 1e-4;  ///< A Gramian whose trace is less counts as zero.
    double reg_eps = 1e-4;   ///< Added to its diagonal, after it is divided by its trace.
  };
  QuadprogProjector() = default;
  explicit QuadprogProjector(const Options& options);

  const Options& options() const { return options_; }

 private:
  Options options_;
};

struct ProjectionOptions {
  std::optional<Tensor> pref_vector;
  QuadprogProjector projector;
};
/// Projects each row onto the cone of directions that conflict with no row, and then averages.
struct UPGradWeighting : Weighting {
  explicit UPGradWeighting(const ProjectionOptions& options = {});
};
/// Averages, and then projects.
struct DualProjWeighting : Weighting {
  explicit DualProjWeighting(const ProjectionOptions& options = {});
};

struct MGDAOptions {
  double epsilon = 1e-3;  ///< A step shorter than this is the last.
  std::int64_t max_iters = 100;
};
/// Frank-Wolfe steps towards the shortest convex combination of the rows.
struct MGDAWeighting : Weighting {
  explicit MGDAWeighting(const MGDAOptions& options = {});
};

struct CAGradOptions {
  double norm_eps = 1e-4;
};
/// The direction that is best for the worst loss, within `c` times the mean row's length of that mean.
struct CAGradWeighting : Weighting {
  explicit CAGradWeighting(double c, const CAGradOptions& options = {});
};

struct FairGradOptions {
  std::optional<std::int64_t> max_iters;  ///< By default 100 for each row.
};
/// The w > 0 with (G w)_i = w_i^(-1 / alpha).
struct FairGradWeighting : Weighting {
  explicit FairGradWeighting(double alpha, const FairGradOptions& options = {});
};

/// Weights that sum to 1 and give a direction at equal angles to all rows.
struct IMTLGWeighting : Weighting {
  IMTLGWeighting();
};

struct AlignedMTLOptions {
  std::optional<Tensor> pref_vector;
  std::string scale_mode = "min";  ///< Or "median" or "rmse": which length the principal components get.
};
/// Gives all principal components of the rows one length.
struct AlignedMTLWeighting : Weighting {
  explicit AlignedMTLWeighting(const AlignedMTLOptions& options = {});
};

/// Removes conflicts pair by pair, in a fresh random order, and sums.
struct PCGradWeighting : Weighting {
  explicit PCGradWeighting(const SeedOption& options = {});
};

struct GradVacOptions {
  double beta = 0.5;
  double eps = 1e-8;
  std::optional<std::int64_t> seed;
};
/// Lifts the cosine of each pair to its running mean, in a fresh random order, and sums.
struct GradVacWeighting : Weighting {
  explicit GradVacWeighting(const GradVacOptions& options = {});
};

struct KrumOptions {
  std::int64_t n_selected = 1;
};
/// Averages the most central rows, of which there must be `n_byzantine` + 3 or more.
struct KrumWeighting : Weighting {
  explicit KrumWeighting(std::int64_t n_byzantine, const KrumOptions& options = {});
};

// These take J1 J2^T, from the Jacobians of two independent batches.

struct MoDoOptions {
  double gamma = 0.1;
  double rho = 0.1;
};
/// Takes one projected gradient step on its weights for each call.
struct MoDoWeighting : Weighting {
  explicit MoDoWeighting(const MoDoOptions& options = {});
};

struct SDMGradOptions {
  double lr = 10;
  double momentum = 0.5;
  std::int64_t n_iter = 20;
  double lambda_ = 0.3;
  std::optional<Tensor> pref_vector;
};
/// Takes projected heavy-ball steps, and mixes `lambda_` times the preferences into the result.
struct SDMGradWeighting : Weighting {
  explicit SDMGradWeighting(const SDMGradOptions& options = {});
};

struct CRMOGMOptions {
  double alpha = 0.9;
  std::optional<Tensor> initial_weights;  ///< By default the first that `weighting` gives.
};
/// A moving average of another weighting, whose input it takes and whose state it includes.
struct CRMOGMWeighting : Weighting {
  explicit CRMOGMWeighting(const Weighting& weighting, const CRMOGMOptions& options = {});
};

}  // namespace jacana::jd
