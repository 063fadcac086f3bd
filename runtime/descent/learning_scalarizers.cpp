#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/nn.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/descent/scalarizer_rule.hpp"

namespace jacana::jd::scalarize {
namespace {

using state::Transaction;

void check_shape(std::string_view owner, const Shape& given, const Shape& wanted) {
  if (given == wanted) return;
  throw ShapeError(
      fmt::format("{}: the losses have the shape {}, but it was made for {}. Make one for theirs.", owner,
                  to_string(given), to_string(wanted)));
}

/// Sums a term of each loss and its own element of a trainable Variable.
std::shared_ptr<const Rule> trained_rule(std::string_view name, std::string variable_name,
                                         const Variable& trained,
                                         Tensor (*term)(const Tensor& loss, const Tensor& trained)) {
  const std::shared_ptr<Rule> rule = formula(name, [=](const Tensor& losses, const Shape& shape) {
    check_shape(name, shape, trained.shape());
    return sum(term(losses, reshape(trained, losses.shape())));
  });
  rule->state = {state::entry_of(std::move(variable_name), trained)};
  rule->parameters = {trained};
  return rule;
}

Shape checked_shape(std::string_view owner, const Shape& shape) {
  check_type(owner, {float64, shape});
  return shape;
}

Tensor uncertainty_term(const Tensor& loss, const Tensor& log_var) {
  return ((exp(-log_var) * loss) + log_var) / 2;
}

Tensor impartial_term(const Tensor& loss, const Tensor& log_scale) {
  return (exp(log_scale) * loss) - log_scale;
}

class DwaRule : public Rule {
 public:
  explicit DwaRule(double temperature) : Rule("DWA"), temperature_(temperature) {
    check_positive(name, "temperature", temperature);
  }

  Tensor reduce(const Tensor& losses, const Shape& /*shape*/, Transaction& changes) const override {
    total_.check_rows(name, losses.size());
    const Tensor valid = all_finite(losses);
    const Tensor total = total_.read_or(zeros(losses.shape()));
    const Tensor count = calls_.count();
    total_.write(changes, where(valid, total + stop_gradient(losses), total));
    calls_.write(changes, where(valid, count + 1, count));
    const Tensor ratios = ratios_.read_or(ones(losses.shape()));
    const Tensor weights = losses.size() * nn::softmax(ratios / temperature_);
    return sum(where(epochs_.count() < 2, 1, weights) * losses);
  }

  void end_epoch() const {
    const Tensor total = total_.read();
    if (!total.defined()) return;
    const trace::Within within(trace::mixing_devices);
    const Tensor count = calls_.count();
    const Tensor ends = count > 0;
    const Tensor latest = total / count;
    const Tensor before = means_.read_or(ones(total.shape()));
    // A loss that stays at zero has not changed.
    const Tensor ratios = where(latest == before, 1, latest / before);
    Transaction changes("DWA.step");
    ratios_.write(changes, where(ends, ratios, ratios_.read_or(ones(total.shape()))));
    means_.write(changes, where(ends, latest, before));
    epochs_.write(changes, epochs_.count() + astype(ends, float64));
    total_.write(changes, zeros(total.shape()));
    calls_.write(changes, zeros({}));
    changes.commit();
  }

 private:
  double temperature_;
  Cell total_{state, "total", {-1}};
  Cell calls_{state, "calls"};
  Cell means_{state, "means", {-1}};
  Cell ratios_{state, "ratios", {-1}};
  Cell epochs_{state, "epochs"};
};

class FamoRule : public Rule {
 public:
  FamoRule(const Shape& shape, const FAMOOptions& options)
      : Rule("FAMO"), shape_(checked_shape(name, shape)), options_(options) {
    check_not_negative(name, "lr", options.lr);
    check_not_negative(name, "weight_decay", options.weight_decay);
    floor_ = RowValues(name, "min_losses", options.min_losses, /*any_shape=*/true).for_shape(shape);
  }

  Tensor reduce(const Tensor& losses, const Shape& shape, Transaction& changes) const override {
    const Tensor gaps = gaps_of(losses, shape);
    const Tensor shares = nn::softmax(logits_.read_or(zeros(flat_)));
    last_gaps_.write(changes, stop_gradient(gaps));
    return sum(shares * log(gaps)) / stop_gradient(sum(shares / gaps));
  }

  /// One step of Adam, with its usual constants.
  void update(const Tensor& losses) const {
    constexpr double first_decay = 0.9;
    constexpr double second_decay = 0.999;
    const trace::Within within(trace::mixing_devices);
    const Tensor gaps = stop_gradient(gaps_of(flattened(losses), losses.shape()));
    const Tensor last_gaps = last_gaps_.read();
    if (!last_gaps.defined())
      throw ValueError("FAMO.update: there are no losses to compare with. Call the scalarizer first.");
    const Tensor logits = logits_.read_or(zeros(flat_));
    const Tensor shares = nn::softmax(logits);
    const Tensor progress = log(last_gaps) - log(gaps);
    const Tensor gradient = (shares * (progress - sum(shares * progress))) + (options_.weight_decay * logits);

    Transaction changes("FAMO.update");
    const Tensor valid = all_finite(gradient);
    const Tensor steps = steps_.count();
    const auto unbiased_average = [&](const Cell& cell, double decay, const Tensor& latest) {
      const Tensor before = cell.read_or(zeros(flat_));
      const Tensor after = (decay * before) + ((1 - decay) * latest);
      cell.write(changes, where(valid, after, before));
      return after / (1 - pow(decay, steps + 1));
    };
    const Tensor first = unbiased_average(first_moment_, first_decay, gradient);
    const Tensor second = unbiased_average(second_moment_, second_decay, square(gradient));
    logits_.write(changes, where(valid, logits - (options_.lr * first / (sqrt(second) + 1e-8)), logits));
    steps_.write(changes, where(valid, steps + 1, steps));
    changes.commit();
  }

 private:
  Tensor gaps_of(const Tensor& losses, const Shape& shape) const {
    check_shape(name, shape, shape_);
    return losses - floor_ + 1e-8;
  }

  Shape shape_;
  Shape flat_{element_count(shape_)};
  FAMOOptions options_;
  Tensor floor_;
  Cell logits_{state, "logits", flat_};
  Cell last_gaps_{state, "last_gaps", flat_};
  Cell first_moment_{state, "first_moment", flat_};
  Cell second_moment_{state, "second_moment", flat_};
  Cell steps_{state, "steps"};
};

}  // namespace

UW::UW(const Shape& shape) : UW(std::in_place, Variable(zeros(checked_shape("UW", shape)))) {}

UW::UW(std::in_place_t /*tag*/, const Variable& log_var)
    : Scalarizer(trained_rule("UW", "log_var", log_var, uncertainty_term)) {}

UW UW::sharing(const Variable& log_var) { return {std::in_place, log_var}; }

IMTLL::IMTLL(const Shape& shape) : IMTLL(std::in_place, Variable(zeros(checked_shape("IMTLL", shape)))) {}

IMTLL::IMTLL(std::in_place_t /*tag*/, const Variable& log_scale)
    : Scalarizer(trained_rule("IMTLL", "log_scale", log_scale, impartial_term)) {}

IMTLL IMTLL::sharing(const Variable& log_scale) { return {std::in_place, log_scale}; }

DWA::DWA(const DWAOptions& options) : Scalarizer(std::make_shared<const DwaRule>(options.temperature)) {}

void DWA::step() const { dynamic_cast<const DwaRule&>(rule()).end_epoch(); }

FAMO::FAMO(const Shape& shape, const FAMOOptions& options)
    : Scalarizer(std::make_shared<const FamoRule>(shape, options)) {}

void FAMO::update(const Tensor& losses) const { dynamic_cast<const FamoRule&>(rule()).update(losses); }

}  // namespace jacana::jd::scalarize
