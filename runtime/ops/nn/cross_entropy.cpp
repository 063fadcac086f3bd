#include <fmt/core.h>

#include "jacana/manipulation.hpp"
#include "jacana/nn.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/core/context.hpp"
#include "runtime/ops/nn/fraction.hpp"
#include "runtime/primitives/gather.hpp"
#include "runtime/primitives/reduce.hpp"
#include "runtime/primitives/rule_parts.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::nn {
namespace {

using namespace ops;

constexpr std::string_view loss_name = "cross_entropy";

struct SampleLosses {
  Tensor losses;
  /// What each sample counts for in the mean. Undefined if all count alike.
  Tensor counts;
};

class CrossEntropy {
 public:
  CrossEntropy(const Tensor& logits, const CrossEntropyOptions& options)
      : options_(options),
        axis_(checked_axis(loss_name, options.axis, logits.ndim())),
        classes_(logits.shape()[axis_]),
        terms_(log_softmax(logits, {axis_})) {
    if (!options.weight) return;
    if (options.weight->shape() != Shape{classes_}) {
      throw ShapeError(
          fmt::format("cross_entropy: the weight has the shape {}, but needs one number for "
                      "each of {} classes.",
                      to_string(options.weight->shape()), classes_));
    }
    Shape shape(logits.ndim(), 1);
    shape[axis_] = classes_;
    weight_ =
        reshaped(cast(promote(loss_name, Domain::floating, {*options.weight})[0], logits.dtype()), shape);
    terms_ = derivative_product(terms_, weight_);
  }

  SampleLosses of(const Tensor& targets) const {
    Shape samples = terms_.shape();
    samples.erase(samples.begin() + axis_);
    const bool are_probabilities = is_floating(targets.dtype());
    if (targets.shape() != (are_probabilities ? terms_.shape() : samples)) {
      throw ShapeError(
          fmt::format("cross_entropy: the targets have the shape {}. For logits of shape {}, give class "
                      "numbers of shape {}, or float probabilities of the logits' shape.",
                      to_string(targets.shape()), to_string(terms_.shape()), to_string(samples)));
    }
    if (!are_probabilities) return of_class_numbers(going_with(targets, terms_));
    if (options_.ignore_index) {
      throw ValueError(
          "cross_entropy: ignore_index needs class numbers, but the targets are probabilities. Leave it "
          "out.");
    }
    // A class that cannot occur costs nothing, even if its logit is -inf.
    return {smoothed(-sum(derivative_product(terms_, cast(targets, terms_.dtype())), {.axis = axis_}))};
  }

 private:
  SampleLosses of_class_numbers(const Tensor& targets) const {
    if (!options_.ignore_index || !is_integer(targets.dtype())) return of_valid(targets);
    // The index need not fit the targets' dtype.
    const Tensor ignored = cast(targets, int64) == *options_.ignore_index;
    const auto [losses, counts] = of_valid(constant_where(ignored, 0, targets));
    return {constant_where(ignored, 0, losses),
            constant_where(ignored, 0, counts.defined() ? counts : literal_like(1, losses))};
  }

  SampleLosses of_valid(const Tensor& targets) const {
    const Tensor labels =
        expand_dims(checked_positions(loss_name, targets, classes_, FromEnd::refused), {axis_});
    // A mask, where a gather would need a scatter for its transpose, which does not fuse.
    const Tensor is_label = labels == iota_along(axis_, terms_.ndim(), classes_);
    const auto at_label = [&](const Tensor& x) {
      return sum(where(is_label, x, literal_like(0, x)), {.axis = axis_});
    };
    return {smoothed(-at_label(terms_)), weight_.defined() ? at_label(weight_) : Tensor{}};
  }

  Tensor smoothed(const Tensor& losses) const {
    const Tensor share =
        checked_fraction(loss_name, "label_smoothing", options_.label_smoothing, losses.dtype());
    if (known_scalar(options_.label_smoothing) == 0.0) return losses;
    return derivative_product(losses, one_minus(share)) -
           derivative_product(mean(terms_, {.axis = axis_}), share);
  }

  const CrossEntropyOptions& options_;
  int axis_;
  std::int64_t classes_;
  /// The logarithms of the probabilities, times the classes' weights.
  Tensor terms_;
  Tensor weight_;
};

}  // namespace

Tensor cross_entropy(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const std::string& reduction = options.reduction;
  if (reduction != "mean" && reduction != "sum" && reduction != "none") {
    throw ValueError(
        fmt::format(R"(cross_entropy: reduction is "{}". Use "mean", "sum" or "none".)", reduction));
  }
  const trace::Within within(loss_name);
  const Tensor values = promote(loss_name, Domain::floating, {logits})[0];
  auto [losses, counts] = CrossEntropy(cast(values, working_dtype(values.dtype())), options).of(targets);
  if (reduction == "sum") losses = sum(losses);
  if (reduction == "mean") losses = counts.defined() ? sum(losses) / sum(counts) : mean(losses);
  return cast(losses, values.dtype());
}

}  // namespace jacana::nn
