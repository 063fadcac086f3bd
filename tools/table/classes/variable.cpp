#include "jacana/variable.hpp"

#include "tools/table/class.hpp"
#include "tools/table/host_lock.hpp"

namespace jacana::tools {
namespace {

using This = const Self<Variable>&;

Value construct(const Tensor& value, const VariableOptions& options) {
  const Unlocked unlocked;
  return make_instance<Variable>(value, options);
}

template <const Variable& (Variable::*update)(const Tensor&) const>
Value assign(This self, const Tensor& value) {
  {
    const Unlocked unlocked;
    (self.held->*update)(value);
  }
  return self.value;
}

}  // namespace

Class variable_class() {
  return {
      std::type_identity<Variable>(),
      {"Variable(value, dtype=None, trainable=True)", construct,
       "A tensor that can be replaced, and that stays live under jit."},
      {
          {"value(self)", +[](This self) { return self->value(); }, "A snapshot of the value."},
          {"assign(self, value)", assign<&Variable::assign>,
           "Replaces the value, and returns this Variable."},
          {"assign_add(self, value)", assign<&Variable::assign_add>, "Adds, and returns this Variable."},
          {"assign_sub(self, value)", assign<&Variable::assign_sub>, "Subtracts, and returns this Variable."},
      },
      {
          {"trainable(self)", +[](This self) { return self->trainable(); }, "Whether tapes watch it."},
          {"dtype(self)", +[](This self) { return self->dtype(); }, "The dtype of a read."},
          {"shape(self)", +[](This self) { return tuple_of(self->shape()); }, "The extents."},
      }};
}

}  // namespace jacana::tools
