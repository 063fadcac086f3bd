#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "jacana/linalg.hpp"
#include "jacana/nn.hpp"
#include "runtime/descent/rules.hpp"
#include "runtime/descent/scalarizer_rule.hpp"
#include "runtime/primitives/host_call.hpp"

// The base class, and the scalarizers that learn nothing.
namespace jacana::jd::scalarize {
namespace {

struct FormulaRule : Rule {
  FormulaRule(std::string_view name, Formula body) : Rule(name), body(std::move(body)) {}
  Tensor reduce(const Tensor& losses, const Shape& shape, Transaction& /*changes*/) const override {
    return body(losses, shape);
  }
  Formula body;
};

RowValues loss_values(std::string_view owner, std::string_view name, const std::optional<Tensor>& values) {
  return {owner, name, values, /*any_shape=*/true};
}

class RandomRule : public Rule {
 public:
  explicit RandomRule(const SeedOption& options) : Rule("Random"), weighting_(options) {
    weighting_.list_state(state);
  }
  Tensor reduce(const Tensor& losses, const Shape& /*shape*/, Transaction& changes) const override {
    return sum(weighting_.internal()(expand_dims(losses, {.axis = 1}), changes) * losses);
  }

 private:
  RandomWeighting weighting_;
};

/// Gives 1 unless its operand is negative, so that a result can be made to depend on the check.
class RefuseNegative : public ir::Routine {
 public:
  std::string name() const override { return "GeometricMean"; }
  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const double least = *static_cast<const double*>(inputs[0]);
    if (least < 0) {
      throw ValueError(
          fmt::format("GeometricMean: a loss is {}, and has no logarithm. Shift it to be positive.", least));
    }
    *static_cast<double*>(outputs[0]) = 1;
  }
};

Tensor geometric_mean(const Tensor& losses, const Shape& /*shape*/) {
  const Tensor one = ops::call_routine("GeometricMean", std::make_shared<const RefuseNegative>(),
                                       {stop_gradient(min(losses))}, {{float64, {}}})[0];
  if (!one.is_traced()) eval(one);
  return exp(mean(log(losses * one)));
}

std::shared_ptr<const Rule> constant_rule(const Tensor& weights) {
  return formula("Constant", [values = loss_values("Constant", "weights", weights)](const Tensor& losses,
                                                                                    const Shape& shape) {
    return sum(values.for_shape(shape) * losses);
  });
}

std::shared_ptr<const Rule> stch_rule(double mu, const STCHOptions& options) {
  check_positive("STCH", "mu", mu);
  const RowValues weights = loss_values("STCH", "weights", options.weights);
  const RowValues reference = loss_values("STCH", "reference", options.reference);
  return formula("STCH", [=](const Tensor& losses, const Shape& shape) {
    const Tensor terms =
        weights.for_shape(shape, equal_weight(losses.size())) * (losses - reference.for_shape(shape));
    return mu * special::logsumexp(terms / mu);
  });
}

/// A zero vector stays as it is.
Tensor normalised(const Tensor& x) {
  const Tensor length = linalg::vector_norm(x);
  return x / where(length == 0, 1, length);
}

std::shared_ptr<const Rule> cosmos_rule(double lambda, const Tensor& weights) {
  check_not_negative("COSMOS", "lambda_", lambda);
  const RowValues values = loss_values("COSMOS", "weights", weights);
  return formula("COSMOS", [=](const Tensor& losses, const Shape& shape) {
    const Tensor ray = values.for_shape(shape);
    return sum(ray * losses) - (lambda * sum(normalised(ray) * normalised(losses)));
  });
}

std::shared_ptr<const Rule> pbi_rule(double theta, const Tensor& weights, const PBIOptions& options) {
  check_not_negative("PBI", "theta", theta);
  const RowValues values = loss_values("PBI", "weights", weights);
  const RowValues reference = loss_values("PBI", "reference", options.reference);
  return formula("PBI", [=](const Tensor& losses, const Shape& shape) {
    const Tensor ray = normalised(values.for_shape(shape));
    const Tensor offset = losses - reference.for_shape(shape);
    const Tensor along = sum(ray * offset);
    return along + (theta * sqrt(sum(square(offset - (along * ray))) + 1e-12));
  });
}

}  // namespace

std::shared_ptr<Rule> formula(std::string_view name, Formula body) {
  return std::make_shared<FormulaRule>(name, std::move(body));
}

Tensor Rule::flattened(const Tensor& losses) const {
  if (is_complex(losses.dtype()))
    throw TypeError(fmt::format("{}: the losses are {}, but must be real.", name, to_string(losses.dtype())));
  if (losses.size() == 0) throw ShapeError(fmt::format("{}: there is no loss. Give one or more.", name));
  return reshape(astype(losses, float64), {losses.size()});
}

Tensor Scalarizer::operator()(const Tensor& losses) const {
  const trace::Within within(trace::mixing_devices);
  Transaction changes(rule_->name);
  Tensor result = astype(rule_->reduce(rule_->flattened(losses), losses.shape(), changes),
                         is_floating(losses.dtype()) ? losses.dtype() : float64);
  changes.commit({result});
  return result;
}

void Scalarizer::reset() const { reset_state(rule_->state); }

Variables Scalarizer::parameters() const { return rule_->parameters; }

void Scalarizer::list_state(state::Entries& entries) const {
  entries.insert(entries.end(), rule_->state.begin(), rule_->state.end());
}

Mean::Mean()
    : Scalarizer(formula("Mean", [](const Tensor& losses, const Shape& /*shape*/) { return mean(losses); })) {
}

Sum::Sum()
    : Scalarizer(formula("Sum", [](const Tensor& losses, const Shape& /*shape*/) { return sum(losses); })) {}

Constant::Constant(const Tensor& weights) : Scalarizer(constant_rule(weights)) {}

Random::Random(const SeedOption& options) : Scalarizer(std::make_shared<const RandomRule>(options)) {}

GeometricMean::GeometricMean() : Scalarizer(formula("GeometricMean", geometric_mean)) {}

STCH::STCH(double mu, const STCHOptions& options) : Scalarizer(stch_rule(mu, options)) {}

COSMOS::COSMOS(double lambda, const Tensor& weights) : Scalarizer(cosmos_rule(lambda, weights)) {}

PBI::PBI(double theta, const Tensor& weights, const PBIOptions& options)
    : Scalarizer(pbi_rule(theta, weights, options)) {}

}  // namespace jacana::jd::scalarize
