#pragma once

#include <functional>

#include "jacana/optim.hpp"

/// Schedules of the learning rate, with PyTorch's names and closed forms. They are live under `jit`.
///
/// Each takes a `warmup`: so many steps come before the schedule's own, and step k of them, from 0, has
/// (k + 1) / (warmup + 1) of the schedule's first rate.
namespace jacana::optim {

/// Sets an optimizer's rate from the number of its own steps. Copies are handles to one schedule.
class Schedule : public Stateful {
 public:
  /// Of the rate that the optimizer had when the schedule was made, and of an int64 scalar.
  using Rate = std::function<Tensor(const Tensor& initial, const Tensor& count)>;

  /// Sets the rate for a count of 0.
  Schedule(const Optimizer& optimizer, Rate rate, std::int64_t warmup = 0);

  /// Counts a step, and sets the rate for the next.
  void step() const;
  Tensor count() const;

  void list_state(std::vector<state::Entry>& entries) const override;

 private:
  Tensor rate_at(const Tensor& count) const;

  Optimizer optimizer_;
  std::shared_ptr<const Rate> rate_;
  std::int64_t warmup_;
  Variable initial_;
  Variable count_;
};

struct WarmupOption {
  std::int64_t warmup = 0;
};

struct DecayOptions {
  double gamma = 0.1;
  std::int64_t warmup = 0;
};

/// Multiplies the rate by gamma every `step_size` steps.
class StepLR : public Schedule {
 public:
  StepLR(const Optimizer& optimizer, std::int64_t step_size, const DecayOptions& options = {});
};

/// Multiplies it by gamma at each milestone.
class MultiStepLR : public Schedule {
 public:
  MultiStepLR(const Optimizer& optimizer, const std::vector<std::int64_t>& milestones,
              const DecayOptions& options = {});
};

/// Multiplies it by gamma at every step.
class ExponentialLR : public Schedule {
 public:
  ExponentialLR(const Optimizer& optimizer, double gamma, const WarmupOption& options = {});
};

struct LinearLROptions {
  double start_factor = 1.0 / 3;
  double end_factor = 1;
  std::int64_t total_iters = 5;
  std::int64_t warmup = 0;
};

/// Moves a factor of the rate along a straight line, and then holds it.
class LinearLR : public Schedule {
 public:
  explicit LinearLR(const Optimizer& optimizer, const LinearLROptions& options = {});
};

struct CosineOptions {
  double eta_min = 0;
  std::int64_t warmup = 0;
};

/// Follows a cosine, which reaches `eta_min` after so many steps.
class CosineAnnealingLR : public Schedule {
 public:
  CosineAnnealingLR(const Optimizer& optimizer, std::int64_t steps, const CosineOptions& options = {});
};

/// Multiplies the initial rate by a function of the count, which gives one factor or one for each group.
class LambdaLR : public Schedule {
 public:
  LambdaLR(const Optimizer& optimizer, std::function<Tensor(const Tensor&)> factor,
           const WarmupOption& options = {});
};

}  // namespace jacana::optim
