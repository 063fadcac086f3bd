#include "jacana/variable.hpp"

#include <fmt/core.h>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/core/checks.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/transfer.hpp"
#include "runtime/variables/entries.hpp"
#include "runtime/variables/mirroring.hpp"
#include "runtime/variables/scatter.hpp"

namespace jacana {
namespace {

thread_local std::optional<DType> scope_dtype;

Tensor in_true_dtype(std::string_view operation, const Variable& variable, const Tensor& value) {
  const Tensor cast = value.dtype() == variable.dtype()
                          ? asarray(value, {.dtype = variable.true_dtype()})
                          : promoted_to(operation, value, variable.true_dtype());
  return ops::moved(cast, variable.internal().type.device);
}

Tensor fitted(std::string_view operation, const Variable& variable, const Tensor& value) {
  check_broadcasts(operation, value.shape(), variable.shape());
  return broadcast_to(in_true_dtype(operation, variable, value), variable.shape());
}

/// The value that an assignment uses: cast, broadcast, and for a mirrored Variable combined over the ranks.
Tensor assigned(std::string_view operation, const Variable& variable, const Tensor& value) {
  return distribute::aggregated(operation, variable, fitted(operation, variable, value));
}

void write(std::string_view operation, const state::SlotPointer& slot, const Tensor& value) {
  state::Transaction transaction(operation);
  transaction.set(slot, value);
  transaction.commit();
}

void update(std::string_view operation, const Variable& variable,
            Tensor (*combine)(const Tensor&, const Tensor&), const Tensor& value) {
  const Tensor term = assigned(operation, variable, value);
  state::Transaction transaction(operation);
  transaction.set(state::slot_of(variable), combine(variable.true_value(), term));
  transaction.commit();
}

void scatter(std::string_view operation, const Variable& variable, Combine combine, const Tensor& given,
             const Tensor& updates) {
  const Tensor indices = ops::moved(given, variable.internal().type.device);
  const Tensor values = in_true_dtype(operation, variable, updates);
  state::Transaction transaction(operation);
  Tensor base = variable.true_value();
  const auto rule = [operation, combine](const Tensor& into, const Tensor& at, const Tensor& rows) {
    return scatter_rows(operation, into, at, rows, combine);
  };
  transaction.set(state::slot_of(variable),
                  distribute::is_mirrored(variable.internal())
                      ? distribute::scattered_by_all(operation, base, indices,
                                                     rows_for(operation, base, indices, values), rule)
                      : rule(base, indices, values));
  // A snapshot would keep the change from being made in place.
  base = {};
  transaction.commit();
}

std::optional<Tensor> read_optional(const state::SlotPointer& slot) {
  Tensor found = state::read(slot);
  return found.defined() ? std::optional(std::move(found)) : std::nullopt;
}

}  // namespace

Autocast::Autocast(std::optional<DType> dtype) : previous_(scope_dtype) {
  if (dtype && !is_floating(*dtype)) {
    throw TypeError(
        fmt::format("autocast: {} is not a float dtype. Use float16 or bfloat16, or none to switch it off.",
                    to_string(*dtype)));
  }
  scope_dtype = dtype;
}

Autocast::~Autocast() { scope_dtype = previous_; }

std::optional<DType> Autocast::current() { return scope_dtype; }

Variable::Variable(const Tensor& value, const VariableOptions& options)
    : state_(std::make_shared<detail::VariableState>()) {
  if (value.is_traced()) {
    throw ValueError(
        "Variable: the initial value is traced. Make the Variable outside jit, and assign to it inside.");
  }
  const Tensor initial = asarray(value, {.dtype = options.dtype});
  if (options.autocast && !is_floating(initial.dtype())) {
    throw TypeError(
        fmt::format("Variable: autocast needs a float dtype, not {}. Give it one, or leave autocast out.",
                    to_string(initial.dtype())));
  }
  state_->type = {initial.dtype(), initial.shape(), location_of(device_of(initial))};
  state_->trainable = options.trainable;
  state_->autocast = options.autocast;
  state_->store({{state_->type, lasting_buffer_of(initial)}});
  if (state::StatefulTrace* jit = state::innermost_jit()) jit->note_made(state_);
}

Tensor Variable::value() const { return ops::cast(true_value(), dtype()); }
Tensor Variable::true_value() const { return state::read(state_); }
DType Variable::dtype() const { return autocast() ? scope_dtype.value_or(true_dtype()) : true_dtype(); }
DType Variable::true_dtype() const { return state_->type.dtype; }
const Shape& Variable::shape() const { return state_->type.shape; }
std::string Variable::device() const { return to_string(state_->type.device); }
bool Variable::trainable() const { return state_->trainable; }
bool Variable::autocast() const { return state_->autocast; }

const Variable& Variable::assign(const Tensor& value) const {
  write("assign", state_, assigned("assign", *this, value));
  return *this;
}

const Variable& Variable::assign_add(const Tensor& value) const {
  update("assign_add", *this, add, value);
  return *this;
}

const Variable& Variable::assign_sub(const Tensor& value) const {
  update("assign_sub", *this, subtract, value);
  return *this;
}

const Variable& Variable::scatter_update(const Tensor& indices, const Tensor& updates) const {
  scatter("scatter_update", *this, Combine::replace, indices, updates);
  return *this;
}

const Variable& Variable::scatter_add(const Tensor& indices, const Tensor& updates) const {
  scatter("scatter_add", *this, Combine::add, indices, updates);
  return *this;
}

const Variable& Variable::scatter_sub(const Tensor& indices, const Tensor& updates) const {
  scatter("scatter_sub", *this, Combine::subtract, indices, updates);
  return *this;
}

const Variable& Variable::scatter_mul(const Tensor& indices, const Tensor& updates) const {
  scatter("scatter_mul", *this, Combine::multiply, indices, updates);
  return *this;
}

const Variable& Variable::scatter_div(const Tensor& indices, const Tensor& updates) const {
  scatter("scatter_div", *this, Combine::divide, indices, updates);
  return *this;
}

const Variable& Variable::scatter_min(const Tensor& indices, const Tensor& updates) const {
  scatter("scatter_min", *this, Combine::min, indices, updates);
  return *this;
}

const Variable& Variable::scatter_max(const Tensor& indices, const Tensor& updates) const {
  scatter("scatter_max", *this, Combine::max, indices, updates);
  return *this;
}

std::optional<Tensor> Variable::grad() const { return read_optional(state_->grad); }
std::optional<Tensor> Variable::jac() const { return read_optional(state_->jac); }

void Variable::set_grad(const std::optional<Tensor>& gradient) const {
  if (gradient && !(gradient->is_weak() && gradient->ndim() == 0) && gradient->shape() != shape()) {
    throw ShapeError(fmt::format("grad: a gradient of shape {} does not belong to a Variable of shape {}.",
                                 to_string(gradient->shape()), to_string(shape())));
  }
  write("grad", state_->grad, gradient ? fitted("grad", *this, *gradient) : Tensor{});
}

void Variable::set_jac(const std::optional<Tensor>& jacobian) const {
  if (jacobian && (jacobian->ndim() == 0 || trace::tail(jacobian->shape(), 1) != shape())) {
    throw ShapeError(
        fmt::format("jac: the shape {} is not the Variable's, {}, with an axis of rows in front.",
                    to_string(jacobian->shape()), to_string(shape())));
  }
  write("jac", state_->jac, jacobian ? in_true_dtype("jac", *this, *jacobian) : Tensor{});
}

}  // namespace jacana
