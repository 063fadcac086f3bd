#include "runtime/optim/method.hpp"

#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/reduction.hpp"
#include "runtime/jacobian/recording.hpp"
#include "runtime/optim/distributed_gradients.hpp"
#include "runtime/optim/hyperparameters.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/host_call.hpp"
#include "runtime/primitives/reduce.hpp"

namespace jacana::optim {
namespace {

Variable state_variable(const Tensor& initial) { return Variable(initial, {.trainable = false}); }

/// Passes a rate on if it is valid, so that a compiled function raises where the plain one would.
class RateCheck : public ir::Routine {
 public:
  std::string name() const override { return "lr"; }
  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    const double rate = *static_cast<const double*>(inputs[0]);
    check_not_negative("lr", "the rate", rate);
    *static_cast<double*>(outputs[0]) = rate;
  }
};

}  // namespace

std::vector<Variable> distinct_variables(std::string_view operation, const std::vector<Variable>& variables) {
  if (variables.empty())
    throw ValueError(fmt::format("{}: there is no Variable. List at least one.", operation));
  for (const Variable& variable : variables) {
    check_differentiable(operation, "a Variable", variable.true_dtype());
  }
  return state::distinct(variables);
}

Optimizer::Method::Method(std::string_view name, const std::vector<Variable>& params, double lr,
                          std::vector<Buffer> buffers)
    : params_(distinct_variables(name, params)), lr_(state_variable(lr)), buffers_(std::move(buffers)) {
  check_not_negative(name, "lr", lr);
  for (const Variable& param : params_) {
    std::vector<Variable>& own = state_.emplace_back();
    for (const Buffer& buffer : buffers_) {
      const DType dtype = buffer.is_counter ? int64 : ops::working_dtype(param.true_dtype());
      own.push_back(
          state_variable(zeros(buffer.is_counter ? Shape{} : param.shape(), {dtype, param.device()})));
    }
  }
}

void Optimizer::Method::list_state(state::Entries& entries) const {
  entries.push_back(entry_of("lr", lr_));
  for (std::size_t i = 0; i < params_.size(); ++i) {
    for (std::size_t j = 0; j < buffers_.size(); ++j)
      entries.push_back(entry_of(fmt::format("{}.{}", i, buffers_[j].name), state_[i][j]));
  }
}

Tensor Optimizer::Method::propose_step(state::Transaction& transaction, const Tensor& allowed) const {
  Tensors own;
  for (const Variable& param : params_) own.push_back(state::read(param.internal().grad));
  const trace::Within within({.operation = "step", .mixes_devices = true});
  auto [gradients, wanted, taken, lr] =
      distribute::agreed_step(params_, {own, Tensors(own.size()), allowed, lr_.value()});
  // Loaded state may hold any rate.
  if (lr.is_traced()) {
    taken = taken & (lr >= 0) & isfinite(lr);
  } else {
    check_not_negative("step", "the optimizer's lr", lr.item());
  }
  for (const Tensor& gradient : gradients) {
    if (gradient.defined()) taken = taken & all(isfinite(gradient));
  }
  for (std::size_t i = 0; i < params_.size(); ++i) {
    if (!gradients[i].defined()) continue;
    const std::vector<Variable> changed = trace::joined(std::vector{params_[i]}, state_[i]);
    Tensors old;
    for (const Variable& variable : changed) old.push_back(variable.true_value());
    const DType working = ops::working_dtype(old[0].dtype());
    const Tensors next =
        advance(ops::cast(old[0], working), ops::cast(gradients[i], working), trace::tail(old, 1), lr);
    const Tensor moves = wanted[i].defined() ? taken & wanted[i] : taken;
    for (std::size_t j = 0; j < changed.size(); ++j) {
      transaction.set(slot_of(changed[j]), where(moves, ops::cast(next[j], old[j].dtype()), old[j]));
    }
  }
  return taken;
}

Tensor Optimizer::step() const {
  state::Transaction transaction("step");
  Tensor taken = method_->propose_step(transaction, ops::literal(1, bool_));
  transaction.commit({taken});
  return taken;
}

void Optimizer::zero_grad() const {
  state::Transaction transaction("zero_grad");
  for (const Variable& param : params()) {
    transaction.set(param.internal().grad, {});
    transaction.set(param.internal().jac, {});
  }
  transaction.commit();
}

Tensor Optimizer::lr() const { return method_->lr().value(); }

void Optimizer::set_lr(const Tensor& rate) const {
  if (rate.ndim() > 0 || is_complex(rate.dtype())) {
    throw TypeError(
        fmt::format("lr: the rate is {}, but must be one real number.", to_string(type_of(rate))));
  }
  if (rate.is_traced()) {
    method_->lr().assign(ops::call_routine("lr", std::make_shared<const RateCheck>(),
                                           {astype(stop_gradient(rate), float64)}, {{float64, {}}})[0]);
    return;
  }
  check_not_negative("lr", "the rate", rate.item());
  method_->lr().assign(rate);
}

const std::vector<Variable>& Optimizer::params() const { return method_->params(); }

void Optimizer::list_state(state::Entries& entries) const { method_->list_state(entries); }

}  // namespace jacana::optim
