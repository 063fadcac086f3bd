#include "tools/table/classes/descent.hpp"

namespace jacana::tools {
namespace {

using namespace jd;

Value construct_projector(const QuadprogProjector::Options& options) {
  return make_instance<QuadprogProjector>(options);
}

Value construct_crmogm(const Value& weighting, const CRMOGMOptions& options) {
  return make_instance<CRMOGMWeighting>(
      ours_or_function<Weighting>({&weighting, "CRMOGMWeighting", "weighting"}), options);
}

Value construct_any(const Value& f) {
  return make_instance<Weighting>(ours_or_function<Weighting>({&f, "Weighting", "f"}));
}

}  // namespace

void read(const Argument& argument, QuadprogProjector& out) {
  const auto* held = held_by<QuadprogProjector>(*argument.value);
  if (held == nullptr) argument.reject("a QuadprogProjector");
  out = *held;
}

Classes weighting_classes() {
  const Entries methods = descent_methods<Weighting>("__call__(self, matrix)", "One weight for each row.");
  return {
      {std::type_identity<QuadprogProjector>(),
       {"jd.QuadprogProjector(norm_eps=0.0001, reg_eps=0.0001)", construct_projector,
        "For UPGrad and DualProj: the least trace of a Gramian, and its ridge once that trace is 1."},
       {}},
      {std::type_identity<Weighting>(),
       {"_Weighting(f)", construct_any, "The weighting inside an aggregator."},
       methods},
      {std::type_identity<CRMOGMWeighting>(),
       {"jd.CRMOGMWeighting(weighting, alpha=0.9, initial_weights=None)", construct_crmogm,
        "A moving average of another weighting."},
       methods},
      descent_class<MeanWeighting>("jd.MeanWeighting()", "Mean's weights, from the Jacobian.", methods),
      descent_class<SumWeighting>("jd.SumWeighting()", "Sum's weights, from the Jacobian.", methods),
      descent_class<ConstantWeighting, Tensor>("jd.ConstantWeighting(weights)",
                                               "Constant's weights, from the Jacobian.", methods),
      descent_class<RandomWeighting, SeedOption>("jd.RandomWeighting(seed=None)",
                                                 "Random's weights, from the Jacobian.", methods),
      descent_class<ExcessMTLWeighting, ExcessMTLOptions>(
          "jd.ExcessMTLWeighting(robust_step_size=1.0, n_warmup_steps=0)",
          "ExcessMTL's weights, from the Jacobian.", methods),
      descent_class<UPGradWeighting, ProjectionOptions>(
          "jd.UPGradWeighting(pref_vector=None, projector=None)", "UPGrad's weights, from the Gramian.",
          methods),
      descent_class<DualProjWeighting, ProjectionOptions>(
          "jd.DualProjWeighting(pref_vector=None, projector=None)", "DualProj's weights, from the Gramian.",
          methods),
      descent_class<MGDAWeighting, MGDAOptions>("jd.MGDAWeighting(epsilon=0.001, max_iters=100)",
                                                "MGDA's weights, from the Gramian.", methods),
      descent_class<CAGradWeighting, double, CAGradOptions>("jd.CAGradWeighting(c, norm_eps=0.0001)",
                                                            "CAGrad's weights, from the Gramian.", methods),
      descent_class<FairGradWeighting, double, FairGradOptions>(
          "jd.FairGradWeighting(alpha, max_iters=None)", "FairGrad's weights, from the Gramian.", methods),
      descent_class<IMTLGWeighting>("jd.IMTLGWeighting()", "IMTLG's weights, from the Gramian.", methods),
      descent_class<AlignedMTLWeighting, AlignedMTLOptions>(
          "jd.AlignedMTLWeighting(pref_vector=None, scale_mode='min')",
          "AlignedMTL's weights, from the Gramian.", methods),
      descent_class<PCGradWeighting, SeedOption>("jd.PCGradWeighting(seed=None)",
                                                 "PCGrad's weights, from the Gramian.", methods),
      descent_class<GradVacWeighting, GradVacOptions>("jd.GradVacWeighting(beta=0.5, eps=1e-08, seed=None)",
                                                      "GradVac's weights, from the Gramian.", methods),
      descent_class<KrumWeighting, std::int64_t, KrumOptions>("jd.KrumWeighting(n_byzantine, n_selected=1)",
                                                              "Krum's weights, from the Gramian.", methods),
      descent_class<MoDoWeighting, MoDoOptions>(
          "jd.MoDoWeighting(gamma=0.1, rho=0.1)",
          "One projected gradient step for each J1 @ J2.T of two independent batches.", methods),
      descent_class<SDMGradWeighting, SDMGradOptions>(
          "jd.SDMGradWeighting(lr=10.0, momentum=0.5, n_iter=20, lambda_=0.3, pref_vector=None)",
          "Projected heavy-ball steps for each J1 @ J2.T of two independent batches.", methods),
  };
}

}  // namespace jacana::tools
