#include "jacana/variable.hpp"

#include "jacana/distribute.hpp"
#include "tools/table/class.hpp"
#include "tools/table/host_lock.hpp"

namespace jacana::tools {
namespace {

using ThisVariable = const Self<Variable>&;

Value construct_variable(const Tensor& value, const VariableOptions& options) {
  const Unlocked unlocked;
  return make_instance<Variable>(value, options);
}

template <const Variable& (Variable::*update)(const Tensor&) const>
Value assign(ThisVariable self, const Argument& given) {
  const Tensor value = value_for(given, self->true_dtype());
  {
    const Unlocked unlocked;
    (self.held->*update)(value);
  }
  return self.value;
}

template <const Variable& (Variable::*update)(const Tensor&, const Tensor&) const>
Value scatter(ThisVariable self, const Tensor& indices, const Argument& given) {
  const Tensor updates = value_for(given, self->true_dtype());
  {
    const Unlocked unlocked;
    (self.held->*update)(indices, updates);
  }
  return self.value;
}

template <std::optional<Tensor> (Variable::*get)() const>
Value get_derivative(ThisVariable self) {
  const std::optional<Tensor> found = (self.held->*get)();
  return found ? Value(*found) : Value();
}

template <void (Variable::*set)(const std::optional<Tensor>&) const>
void set_derivative(ThisVariable self, const Argument& given) {
  std::optional<Tensor> value;
  if (!given.value->is_none()) value = value_for(given, self->true_dtype());
  const Unlocked unlocked;
  (self.held->*set)(value);
}

/// One object may be entered many times, and on several threads.
struct AutocastRequest {
  std::optional<DType> dtype;
};

std::vector<std::unique_ptr<Autocast>>& open_scopes() {
  thread_local std::vector<std::unique_ptr<Autocast>> scopes;
  return scopes;
}

Value request_autocast(std::optional<DType> dtype) {
  const Autocast check(dtype);
  return make_instance<AutocastRequest>(AutocastRequest{dtype});
}

Value enter_autocast(const Self<AutocastRequest>& self) {
  open_scopes().push_back(std::make_unique<Autocast>(self->dtype));
  return self.value;
}

void leave_autocast(const Self<AutocastRequest>& /*self*/, const Value& /*exception*/) {
  if (open_scopes().empty())
    throw ValueError("autocast: this thread has no scope to leave. Use it in `with`.");
  open_scopes().pop_back();
}

Value construct_mirrored(const Tensor& value, const distribute::MirroredOptions& options) {
  const Unlocked unlocked;
  const Variable mirrored = distribute::MirroredVariable(value, options);
  const Class* type = &class_of(typeid(distribute::MirroredVariable));
  return ObjectPtr(std::make_shared<const Holder<Variable>>(type, mirrored));
}

Value aggregation_of(ThisVariable self) {
  const std::optional<std::string_view> found = distribute::MirroredVariable::aggregation_of(*self.held);
  return found ? Value(std::string(*found)) : Value();
}

Entries variable_methods() {
  return {
      {"value(self)", +[](ThisVariable self) { return self->value(); }, "A snapshot of the value."},
      {"assign(self, value)", assign<&Variable::assign>, "Replaces the value, and returns this Variable."},
      {"assign_add(self, value)", assign<&Variable::assign_add>, "Adds, and returns this Variable."},
      {"assign_sub(self, value)", assign<&Variable::assign_sub>, "Subtracts, and returns this Variable."},
      {"scatter_update(self, indices, updates)", scatter<&Variable::scatter_update>,
       "Replaces the slices at these indices, and returns this Variable."},
      {"scatter_add(self, indices, updates)", scatter<&Variable::scatter_add>,
       "Adds to the slices at these indices, and returns this Variable."},
      {"scatter_sub(self, indices, updates)", scatter<&Variable::scatter_sub>,
       "Subtracts from the slices at these indices, and returns this Variable."},
      {"scatter_mul(self, indices, updates)", scatter<&Variable::scatter_mul>,
       "Multiplies the slices at these indices, and returns this Variable."},
      {"scatter_div(self, indices, updates)", scatter<&Variable::scatter_div>,
       "Divides the slices at these indices, and returns this Variable."},
      {"scatter_min(self, indices, updates)", scatter<&Variable::scatter_min>,
       "Lowers the slices at these indices, and returns this Variable."},
      {"scatter_max(self, indices, updates)", scatter<&Variable::scatter_max>,
       "Raises the slices at these indices, and returns this Variable."},
  };
}

Entries variable_attributes() {
  return {
      {"trainable(self)", +[](ThisVariable self) { return self->trainable(); }, "Whether tapes watch it."},
      {"dtype(self)", +[](ThisVariable self) { return self->dtype(); }, "The dtype of a read."},
      {"true_dtype(self)", +[](ThisVariable self) { return self->true_dtype(); },
       "The stored dtype, and that of derivatives."},
      {"autocast(self)", +[](ThisVariable self) { return self->autocast(); },
       "Whether autocast scopes apply to it."},
      {"grad(self)", get_derivative<&Variable::grad>, "The gradient that optimizers use, or None."},
      {"grad(self, value)", set_derivative<&Variable::set_grad>, ""},
      {"jac(self)", get_derivative<&Variable::jac>, "One gradient for each loss, or None."},
      {"jac(self, value)", set_derivative<&Variable::set_jac>, ""},
      {"shape(self)", +[](ThisVariable self) { return tuple_of(self->shape()); }, "The extents."},
      {"aggregation(self)", aggregation_of,
       "How the ranks' values are combined, or None unless it is mirrored."},
  };
}

}  // namespace

Class autocast_class() {
  return {std::type_identity<AutocastRequest>(),
          {"autocast(dtype)", request_autocast,
           "Inside `with`, this thread reads autocast Variables in this dtype."},
          {
              {"__enter__(self)", enter_autocast, "Opens the scope."},
              {"__exit__(self, *exception)", leave_autocast, "Closes the scope."},
          }};
}

Class variable_class() {
  return {std::type_identity<Variable>(),
          {"Variable(value, dtype=None, trainable=True, autocast=False)", construct_variable,
           "A tensor that can be replaced, and that stays live under jit."},
          variable_methods(),
          variable_attributes()};
}

Class mirrored_variable_class() {
  return {
      std::type_identity<distribute::MirroredVariable>(),
      {"distribute.MirroredVariable(value, aggregation='mean', dtype=None, trainable=True, autocast=False)",
       construct_mirrored, "A Variable that holds the same bits on all ranks, starting from rank 0's value."},
      variable_methods(),
      variable_attributes()};
}

}  // namespace jacana::tools
