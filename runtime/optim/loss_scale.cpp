#include <fmt/core.h>

#include "jacana/elementwise.hpp"
#include "jacana/reduction.hpp"
#include "runtime/optim/hyperparameters.hpp"
#include "runtime/optim/method.hpp"
#include "runtime/primitives/elementwise_rule.hpp"

namespace jacana::optim {
namespace {

// However long a run of good or of bad steps is, the scale stays a normal float32 that can recover.
constexpr double least_scale = 0x1p-64;
constexpr double greatest_scale = 0x1p127;

}  // namespace

LossScale::LossScale(const LossScaleOptions& options)
    : growth_interval_(options.growth_interval),
      scale_(options.initial, {.dtype = float32, .trainable = false}),
      good_steps_(0),
      all_finite_(true) {
  if (!(options.initial >= least_scale && options.initial <= greatest_scale)) {
    throw ValueError(
        fmt::format("LossScale: initial is {}, but must lie between 2^-64 and 2^127.", options.initial));
  }
  check_positive("LossScale", "growth_interval", static_cast<double>(growth_interval_));
}

Tensor LossScale::value() const { return scale_.value(); }

Tensor LossScale::scale(const Tensor& loss) const { return loss * value(); }

void LossScale::unscale(const std::vector<Variable>& params) const {
  state::Transaction transaction("unscale");
  const trace::Within within({.operation = "unscale", .mixes_devices = true});
  const Tensor divisor = value();
  Tensor finite = all_finite_.value();
  for (const Variable& param : distinct_variables("unscale", params)) {
    for (const state::SlotPointer& slot : {param.internal().grad, param.internal().jac}) {
      const Tensor scaled = state::read(slot);
      if (!scaled.defined()) continue;
      const Tensor unscaled = ops::cast(scaled / divisor, scaled.dtype());
      finite = finite & all(isfinite(unscaled));
      transaction.set(slot, unscaled);
    }
  }
  transaction.set(slot_of(all_finite_), finite);
  transaction.commit();
}

Tensor LossScale::step(const Optimizer& optimizer) const {
  state::Transaction transaction("step");
  Tensor taken = optimizer.internal().propose_step(transaction, all_finite_.value());
  const Tensor streak = where(taken, good_steps_.value() + 1, 0);
  const Tensor due = streak >= growth_interval_;
  const Tensor now = value();
  const Tensor raised = where(due & (now <= greatest_scale / 2), now * 2, now);
  transaction.set(slot_of(scale_), where(taken, raised, maximum(now / 2, least_scale)));
  transaction.set(slot_of(good_steps_), where(due, 0, streak));
  transaction.set(slot_of(all_finite_), ops::literal(1, bool_));
  transaction.commit({taken});
  return taken;
}

void LossScale::list_state(state::Entries& entries) const {
  entries.insert(entries.end(), {entry_of("scale", scale_), entry_of("good_steps", good_steps_),
                                 entry_of("all_finite", all_finite_)});
}

}  // namespace jacana::optim
