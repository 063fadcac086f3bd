#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/random.hpp"
#include "kernels/routines/descent/weights.hpp"
#include "runtime/descent/rules.hpp"
#include "runtime/descent/solver.hpp"

// Weightings in which each row visits the others in a random order.
namespace jacana::jd {
namespace {

WeightingRule pcgrad_rule(const SeedOption& options) {
  WeightingRule rule{.name = "PCGrad"};
  rule.weigh = [keys = KeyStream(rule.state, options.seed)](const Tensor& gramian, Transaction& changes) {
    const Solver solver = [](const Problem& x) { return Solution{solvers::pcgrad(x.matrix, x.square(0))}; };
    return solve(gramian, {"PCGrad", solver, {}, {random::uniform(keys.next(changes), gramian.shape())}})[0];
  };
  return rule;
}

Solution solve_gradvac(const Problem& x) {
  solvers::Vector targets(x.operands[1].begin(), x.operands[1].end());
  const solvers::Vector weights =
      solvers::gradvac(x.matrix, x.square(0), targets, x.parameters[0], x.parameters[1]);
  return {weights, targets};
}

WeightingRule gradvac_rule(const GradVacOptions& options) {
  check_fraction("GradVac", "beta", options.beta);
  check_not_negative("GradVac", "eps", options.eps);
  WeightingRule rule{.name = "GradVac"};
  const KeyStream keys(rule.state, options.seed);
  const Cell cosines(rule.state, "cosines", {-1, -1});
  rule.weigh = [=](const Tensor& gramian, Transaction& changes) {
    const Shape& shape = gramian.shape();
    const Tensor draws = random::uniform(keys.next(changes), shape);
    const Tensor before = cosines.read_or(zeros(shape));
    const Tensors found =
        solve(gramian, {"GradVac", solve_gradvac, {options.beta, options.eps}, {draws, before}, {shape}});
    cosines.write(changes, where(all_finite(found[1]), found[1], before));
    return found[0];
  };
  return rule;
}

}  // namespace

PCGradWeighting::PCGradWeighting(const SeedOption& options) : Weighting(pcgrad_rule(options)) {}

GradVacWeighting::GradVacWeighting(const GradVacOptions& options) : Weighting(gradvac_rule(options)) {}

}  // namespace jacana::jd
