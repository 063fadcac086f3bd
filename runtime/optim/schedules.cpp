#include "jacana/schedules.hpp"

#include <fmt/core.h>

#include <numbers>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/reduction.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/optim/hyperparameters.hpp"
#include "runtime/optim/method.hpp"

namespace jacana::optim {
namespace {

Tensor real_count(const Tensor& count) { return astype(count, float64); }

Schedule::Rate step_rate(std::int64_t step_size, double gamma) {
  check_positive("StepLR", "step_size", static_cast<double>(step_size));
  check_not_negative("StepLR", "gamma", gamma);
  return [=](const Tensor& initial, const Tensor& count) {
    return initial * pow(gamma, real_count(floor_divide(count, step_size)));
  };
}

Schedule::Rate milestone_rate(const std::vector<std::int64_t>& milestones, double gamma) {
  check_not_negative("MultiStepLR", "gamma", gamma);
  return [=](const Tensor& initial, const Tensor& count) {
    return initial * pow(gamma, real_count(count_nonzero(asarray(milestones) <= count)));
  };
}

Schedule::Rate exponential_rate(double gamma) {
  check_not_negative("ExponentialLR", "gamma", gamma);
  return [=](const Tensor& initial, const Tensor& count) { return initial * pow(gamma, real_count(count)); };
}

Schedule::Rate linear_rate(const LinearLROptions& options) {
  check_fraction("LinearLR", "start_factor", options.start_factor);
  check_fraction("LinearLR", "end_factor", options.end_factor);
  check_positive("LinearLR", "total_iters", static_cast<double>(options.total_iters));
  return [=](const Tensor& initial, const Tensor& count) {
    const Tensor done = real_count(minimum(count, options.total_iters)) / options.total_iters;
    return initial * ((options.start_factor * (1 - done)) + (options.end_factor * done));
  };
}

Schedule::Rate cosine_rate(std::int64_t steps, double least) {
  check_positive("CosineAnnealingLR", "T_max", static_cast<double>(steps));
  check_not_negative("CosineAnnealingLR", "eta_min", least);
  return [=](const Tensor& initial, const Tensor& count) {
    const Tensor share = (1 + cos(std::numbers::pi * real_count(count) / steps)) / 2;
    return (initial * share) + (least * (1 - share));
  };
}

Schedule::Rate factor_rate(std::function<Tensor(const Tensor&)> factor) {
  return [factor = std::move(factor)](const Tensor& initial, const Tensor& count) {
    const Tensor given = factor(count);
    check_broadcasts("LambdaLR", given.shape(), initial.shape());
    return initial * astype(given, float64);
  };
}

}  // namespace

Schedule::Schedule(const Optimizer& optimizer, Rate rate, std::int64_t warmup)
    : optimizer_(optimizer),
      rate_(std::make_shared<const Rate>(std::move(rate))),
      warmup_(warmup),
      initial_(optimizer.lr(), {.trainable = false}),
      count_(0) {
  check_not_negative("a schedule", "warmup", static_cast<double>(warmup));
  optimizer_.set_lr(rate_at(count()));
}

Tensor Schedule::rate_at(const Tensor& count) const {
  const Tensor initial = initial_.value();
  if (warmup_ == 0) return (*rate_)(initial, count);
  const Tensor rate = (*rate_)(initial, maximum(count - warmup_, 0));
  return rate * (real_count(minimum(count, warmup_) + 1) / (static_cast<double>(warmup_) + 1));
}

void Schedule::step() const {
  state::Transaction transaction("step");
  const Tensor next = count() + 1;
  transaction.set(slot_of(optimizer_.internal().lr()), optimizer_.internal().checked_lr(rate_at(next)));
  transaction.set(slot_of(count_), next);
  transaction.commit();
}

Tensor Schedule::count() const { return count_.value(); }

void Schedule::list_state(state::Entries& entries) const {
  entries.insert(entries.end(), {entry_of("count", count_), entry_of("initial_lr", initial_),
                                 entry_of("lr", optimizer_.internal().lr())});
}

StepLR::StepLR(const Optimizer& optimizer, std::int64_t step_size, const DecayOptions& options)
    : Schedule(optimizer, step_rate(step_size, options.gamma), options.warmup) {}

MultiStepLR::MultiStepLR(const Optimizer& optimizer, const std::vector<std::int64_t>& milestones,
                         const DecayOptions& options)
    : Schedule(optimizer, milestone_rate(milestones, options.gamma), options.warmup) {}

ExponentialLR::ExponentialLR(const Optimizer& optimizer, double gamma, const WarmupOption& options)
    : Schedule(optimizer, exponential_rate(gamma), options.warmup) {}

LinearLR::LinearLR(const Optimizer& optimizer, const LinearLROptions& options)
    : Schedule(optimizer, linear_rate(options), options.warmup) {}

CosineAnnealingLR::CosineAnnealingLR(const Optimizer& optimizer, std::int64_t steps,
                                     const CosineOptions& options)
    : Schedule(optimizer, cosine_rate(steps, options.eta_min), options.warmup) {}

LambdaLR::LambdaLR(const Optimizer& optimizer, std::function<Tensor(const Tensor&)> factor,
                   const WarmupOption& options)
    : Schedule(optimizer, factor_rate(std::move(factor)), options.warmup) {}

}  // namespace jacana::optim
