#include "runtime/optim/method.hpp"

#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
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
  explicit RateCheck(std::int64_t count) : count_(count) {}

  std::string name() const override { return "lr"; }
  void run(std::span<const void* const> inputs, std::span<void* const> outputs) const override {
    for (std::int64_t i = 0; i < count_; ++i) {
      const double rate = static_cast<const double*>(inputs[0])[i];
      check_not_negative("lr", "the rate", rate);
      static_cast<double*>(outputs[0])[i] = rate;
    }
  }

 private:
  std::int64_t count_;
};

Tensor initial_rates(std::string_view name, const Groups<std::shared_ptr<const UpdateRule>>& groups) {
  std::vector<double> rates;
  for (const auto& group : groups) {
    check_not_negative(name, "lr", group.lr);
    rates.push_back(group.lr);
  }
  return rates.size() == 1 ? Tensor(rates[0]) : asarray(rates);
}

}  // namespace

std::vector<Variable> distinct_variables(std::string_view operation, const std::vector<Variable>& variables) {
  if (variables.empty())
    throw ValueError(fmt::format("{}: there is no Variable. List at least one.", operation));
  for (const Variable& variable : variables) {
    check_differentiable(operation, "a Variable", variable.true_dtype());
  }
  return state::distinct(variables);
}

Optimizer::Method::Method(std::string_view name, Groups<std::shared_ptr<const UpdateRule>> groups)
    : lr_(state_variable(initial_rates(name, groups))) {
  for (auto& group : groups) {
    for (const Variable& param : state::distinct(group.params)) {
      params_.push_back(param);
      group_of_.push_back(rules_.size());
    }
    rules_.push_back(std::move(group.options));
  }
  if (distinct_variables(name, params_).size() != params_.size())
    throw ValueError(fmt::format("{}: a Variable is in two groups. Leave it out of one.", name));
  for (std::size_t i = 0; i < params_.size(); ++i) {
    const Variable& param = params_[i];
    std::vector<Variable>& own = state_.emplace_back();
    for (const UpdateRule::Buffer& buffer : rules_[group_of_[i]]->buffers()) {
      const DType dtype = buffer.is_counter ? int64 : ops::working_dtype(param.true_dtype());
      own.push_back(
          state_variable(zeros(buffer.is_counter ? Shape{} : param.shape(), {dtype, param.device()})));
    }
  }
}

Tensor Optimizer::Method::checked_lr(const Tensor& rate) const {
  const Shape& shape = lr_.shape();
  if ((rate.ndim() > 0 && rate.shape() != shape) || is_complex(rate.dtype())) {
    throw TypeError(
        fmt::format("lr: the rate is {}, but must be one real number{}.", to_string(type_of(rate)),
                    shape.empty() ? "" : fmt::format(", or one for each of the {} groups", shape[0])));
  }
  Tensor rates = broadcast_to(astype(stop_gradient(rate), float64), shape);
  if (rate.is_traced())
    return ops::call_routine("lr", std::make_shared<const RateCheck>(rates.size()), {rates},
                             {{float64, shape}})[0];
  for (const double own : rates.to_vector<double>()) check_not_negative("lr", "the rate", own);
  return rates;
}

void Optimizer::Method::list_state(state::Entries& entries) const {
  entries.push_back(entry_of("lr", lr_));
  for (std::size_t i = 0; i < params_.size(); ++i) {
    const std::vector<UpdateRule::Buffer> buffers = rules_[group_of_[i]]->buffers();
    for (std::size_t j = 0; j < buffers.size(); ++j)
      entries.push_back(entry_of(fmt::format("{}.{}", i, buffers[j].name), state_[i][j]));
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
    taken = taken & all((lr >= 0) & isfinite(lr));
  } else {
    for (const double rate : lr.to_vector<double>()) check_not_negative("step", "the optimizer's lr", rate);
  }
  const Tensors rates = lr.ndim() == 0 ? Tensors{lr} : unstack(lr);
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
        rules_[group_of_[i]]->advance(ops::cast(old[0], working), ops::cast(gradients[i], working),
                                      trace::tail(old, 1), rates[group_of_[i]]);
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

void Optimizer::set_lr(const Tensor& rate) const { method_->lr().assign(method_->checked_lr(rate)); }

const std::vector<Variable>& Optimizer::params() const { return method_->params(); }

void Optimizer::list_state(state::Entries& entries) const { method_->list_state(entries); }

}  // namespace jacana::optim
