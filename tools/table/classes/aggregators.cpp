#include "tools/table/classes/descent.hpp"

namespace jacana::tools {
namespace {

using namespace jd;

template <class T>
Value from_weighting(const Value& weighting) {
  return make_instance<T>(ours_or_function<Weighting>({&weighting, "jd", "the weighting"}));
}

Value weighting_of(const Base<Aggregator>& self) {
  const std::optional<Weighting> weighting = self.held->weighting();
  return weighting ? make_instance<Weighting>(*weighting) : Value();
}

}  // namespace

Classes aggregator_classes() {
  const Entries methods = descent_methods<Aggregator>(
      "__call__(self, matrix)", "The direction, of shape (n,), for a Jacobian of shape (m, n).");
  const Entries weighted = {{"weighting(self)", weighting_of, "What weighs the rows, given the Jacobian."}};
  const Entries by_gramian = {
      {"gramian_weighting(self)", weighting_of, "What weighs the rows, given the Gramian."}};
  return {
      {std::type_identity<WeightedAggregator>(),
       {"jd.WeightedAggregator(weighting)", from_weighting<WeightedAggregator>,
        "Combines the rows of J by weighting(J)."},
       methods,
       weighted},
      {std::type_identity<GramianWeightedAggregator>(),
       {"jd.GramianWeightedAggregator(gramian_weighting)", from_weighting<GramianWeightedAggregator>,
        "Combines the rows of J by gramian_weighting(J @ J.T)."},
       methods,
       by_gramian},
      descent_class<Mean>("jd.Mean()", "The mean of the rows.", methods, weighted),
      descent_class<Sum>("jd.Sum()", "The sum of the rows.", methods, weighted),
      descent_class<Constant, Tensor>("jd.Constant(weights)", "The sum of the rows, with these weights.",
                                      methods, weighted),
      descent_class<Random, SeedOption>("jd.Random(seed=None)",
                                        "Weighs the rows by the softmax of fresh standard normals.", methods,
                                        weighted),
      descent_class<ExcessMTL, ExcessMTLOptions>("jd.ExcessMTL(robust_step_size=1.0, n_warmup_steps=0)",
                                                 "Multiplicative weights on each loss's excess risk.",
                                                 methods, weighted),
      descent_class<UPGrad, ProjectionOptions>(
          "jd.UPGrad(pref_vector=None, projector=None)",
          "Projects each row so that it conflicts with no row, and then averages.", methods, by_gramian),
      descent_class<DualProj, ProjectionOptions>(
          "jd.DualProj(pref_vector=None, projector=None)",
          "Averages the rows, and then projects so as to conflict with none.", methods, by_gramian),
      descent_class<MGDA, MGDAOptions>("jd.MGDA(epsilon=0.001, max_iters=100)",
                                       "Approaches the shortest convex combination of the rows.", methods,
                                       by_gramian),
      descent_class<CAGrad, double, CAGradOptions>(
          "jd.CAGrad(c, norm_eps=0.0001)",
          "The direction that is best for the worst loss, within c mean lengths of the mean.", methods,
          by_gramian),
      descent_class<FairGrad, double, FairGradOptions>(
          "jd.FairGrad(alpha, max_iters=None)",
          "Weighs the rows by the w > 0 with G @ w = w ** (-1 / alpha).", methods, by_gramian),
      descent_class<IMTLG>("jd.IMTLG()", "A direction at equal angles to all rows.", methods, by_gramian),
      descent_class<AlignedMTL, AlignedMTLOptions>(
          "jd.AlignedMTL(pref_vector=None, scale_mode='min')",
          "Gives all principal components of the rows one length: 'min', 'median' or 'rmse'.", methods,
          by_gramian),
      descent_class<PCGrad, SeedOption>("jd.PCGrad(seed=None)",
                                        "Removes conflicts pair by pair, in a random order, and sums.",
                                        methods, by_gramian),
      descent_class<GradVac, GradVacOptions>("jd.GradVac(beta=0.5, eps=1e-08, seed=None)",
                                             "Lifts each pair's cosine to its running mean, and sums.",
                                             methods, by_gramian),
      descent_class<Krum, std::int64_t, KrumOptions>(
          "jd.Krum(n_byzantine, n_selected=1)", "The mean of the most central rows.", methods, by_gramian),
      descent_class<NashMTL, std::int64_t, NashMTLOptions>(
          "jd.NashMTL(n_tasks, max_norm=1.0, update_weights_every=1, optim_niter=20)",
          "Weighs the rows by the w > 0 with G @ w = 1 / w.", methods),
      descent_class<ConFIG, ConFIGOptions>(
          "jd.ConFIG(pref_vector=None)", "The direction whose cosines with the rows follow the preferences.",
          methods),
      descent_class<GradDrop, GradDropOptions>("jd.GradDrop(f=None, leak=None, seed=None)",
                                               "Sums the entries of one random sign in each column.",
                                               methods),
      descent_class<TrimmedMean, std::int64_t>(
          "jd.TrimmedMean(trim_number)",
          "Each column's mean, without its trim_number lowest and highest entries.", methods),
  };
}

}  // namespace jacana::tools
