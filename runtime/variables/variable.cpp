#include "jacana/variable.hpp"

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "runtime/tensor/checks.hpp"
#include "runtime/variables/variable_state.hpp"

namespace jacana {
namespace {

Tensor fitted(std::string_view operation, const Tensor& value, const TensorType& type) {
  check_broadcasts(operation, value.shape(), type.shape);
  return broadcast_to(promoted_to(operation, value, type.dtype), type.shape);
}

}  // namespace

Variable::Variable(const Tensor& value, const VariableOptions& options) {
  if (value.is_traced()) {
    throw ValueError(
        "Variable: the initial value is traced. Make the Variable outside jit, and assign to it inside.");
  }
  const Tensor initial = asarray(value, {.dtype = options.dtype});
  // A copy, because the tensor may share the caller's memory.
  const Tensor own = copy_from(initial.data(), initial.shape(), initial.dtype());
  state_ = std::make_shared<detail::VariableState>(type_of(own), buffer_of(own), options.trainable);
}

Tensor Variable::value() const { return read_variable(state_); }
DType Variable::dtype() const { return state_->type().dtype; }
const Shape& Variable::shape() const { return state_->type().shape; }
bool Variable::trainable() const { return state_->trainable(); }

const Variable& Variable::assign(const Tensor& value) const {
  write_variables("assign", {state_}, {fitted("assign", value, state_->type())});
  return *this;
}

const Variable& Variable::assign_add(const Tensor& value) const {
  write_variables("assign_add", {state_}, {this->value() + fitted("assign_add", value, state_->type())});
  return *this;
}

const Variable& Variable::assign_sub(const Tensor& value) const {
  write_variables("assign_sub", {state_}, {this->value() - fitted("assign_sub", value, state_->type())});
  return *this;
}

}  // namespace jacana
