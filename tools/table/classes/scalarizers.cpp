#include "tools/table/classes/descent.hpp"

namespace jacana::tools {
namespace {

namespace scalarize = jd::scalarize;

Value parameters_of(const Base<scalarize::Scalarizer>& self) {
  Values variables;
  for (const Variable& variable : self.held->parameters())
    variables.push_back(make_instance<Variable>(variable));
  return list_of(std::move(variables));
}

Value only_parameter(const Base<scalarize::Scalarizer>& self) {
  const std::vector<Variable> parameters = self.held->parameters();
  return parameters.empty() ? Value() : make_instance<Variable>(parameters[0]);
}

void end_epoch(const Self<scalarize::DWA>& self) {
  const Unlocked unlocked;
  self->step();
}

void update(const Self<scalarize::FAMO>& self, const Tensor& losses) {
  const Unlocked unlocked;
  self->update(losses);
}

Entries with(Entries methods, const Entry& more) {
  methods.push_back(more);
  return methods;
}

}  // namespace

Classes scalarizer_classes() {
  const Entries methods =
      with(descent_methods<scalarize::Scalarizer>("__call__(self, losses)",
                                                  "One scalar, for an ordinary gradient."),
           {"parameters(self)", parameters_of, "The Variables that an optimizer should train."});
  return {
      descent_class<scalarize::Mean>("jd.scalarize.Mean()", "The mean of the losses.", methods),
      descent_class<scalarize::Sum>("jd.scalarize.Sum()", "The sum of the losses.", methods),
      descent_class<scalarize::Constant, Tensor>("jd.scalarize.Constant(weights)",
                                                 "The sum of the losses, with these weights.", methods),
      descent_class<scalarize::Random, jd::SeedOption>(
          "jd.scalarize.Random(seed=None)", "Weighs the losses by the softmax of fresh standard normals.",
          methods),
      descent_class<scalarize::GeometricMean>(
          "jd.scalarize.GeometricMean()", "exp(mean(log(losses))). A negative loss is an error.", methods),
      descent_class<scalarize::STCH, double, scalarize::STCHOptions>(
          "jd.scalarize.STCH(mu, weights=None, reference=None)",
          "mu * logsumexp(weights * (losses - reference) / mu).", methods),
      descent_class<scalarize::COSMOS, double, Tensor>(
          "jd.scalarize.COSMOS(lambda_, weights)",
          "The weighted sum, less lambda_ times the cosine of the weights and the losses.", methods),
      descent_class<scalarize::PBI, double, Tensor, scalarize::PBIOptions>(
          "jd.scalarize.PBI(theta, weights, reference=None)",
          "The component of losses - reference along the weights, plus theta times the rest's length.",
          methods),
      descent_class<scalarize::UW, Shape>(
          "jd.scalarize.UW(shape)",
          "sum(exp(-log_var) * losses + log_var) / 2. Train its parameters() with the model's.", methods,
          {{"log_var(self)", only_parameter, "A Variable that starts at 0."}}),
      descent_class<scalarize::IMTLL, Shape>(
          "jd.scalarize.IMTLL(shape)",
          "sum(exp(log_scale) * losses - log_scale). Train its parameters() with the model's.", methods,
          {{"log_scale(self)", only_parameter, "A Variable that starts at 0."}}),
      descent_class<scalarize::DWA, scalarize::DWAOptions>(
          "jd.scalarize.DWA(temperature=2.0)",
          "Weighs most the losses that fell least over the last two epochs.",
          with(methods, {"step(self)", end_epoch, "Ends an epoch."})),
      descent_class<scalarize::FAMO, Shape, scalarize::FAMOOptions>(
          "jd.scalarize.FAMO(shape, min_losses=None, lr=0.025, weight_decay=0.001)",
          "Learns weights under which all losses fall at one relative rate.",
          with(methods, {"update(self, losses)", update,
                         "Learns from the same batch's losses after the model's step."})),
  };
}

}  // namespace jacana::tools
