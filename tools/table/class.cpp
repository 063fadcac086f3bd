#include "tools/table/class.hpp"

#include <algorithm>

#include "tools/table/table.hpp"

namespace jacana::tools {

Class::Class(const std::type_info& held_type, bool is_operand, const Entry& constructor,
             const Entries& methods, const Entries& attributes)
    : Builtin(constructor), held_type_(&held_type), is_operand_(is_operand) {
  for (const Entry& entry : methods) methods_.push_back(named_function(entry));
  for (const Entry& entry : attributes) {
    const auto [name, function] = named_function(entry);
    auto found = std::ranges::find(attributes_, name, &Attribute::name);
    if (found == attributes_.end()) found = attributes_.insert(found, {.name = name});
    (entry.width == 1 ? found->get : found->set) = function;
  }
}

const Object* Class::method(std::string_view name) const {
  const auto found = std::ranges::find(methods_, name, &Named::name);
  return found == methods_.end() ? nullptr : found->value.object();
}

const Class::Attribute* Class::attribute(std::string_view name) const {
  const auto found = std::ranges::find(attributes_, name, &Attribute::name);
  return found == attributes_.end() ? nullptr : &*found;
}

const Class& class_of(const std::type_info& held_type) {
  for (const auto& type : classes()) {
    if (type->held_type() == held_type) return *type;
  }
  throw std::logic_error(std::string("the table has no class for ") + held_type.name());
}

Value Instance::call(const Arguments& arguments) const {
  const Object* method = type_->method("__call__");
  if (!method) throw TypeError("a " + type_name() + " is not a function.");
  return call_method(*method, ObjectPtr(shared_from_this()), arguments);
}

Value call_method(const Object& method, const Value& self, Arguments arguments) {
  arguments.positional.insert(arguments.positional.begin(), self);
  return method.call(arguments);
}

void refuse_in_place_operator() {
  throw TypeError("an operator such as += does not change a Variable. Use assign, assign_add or assign_sub.");
}

}  // namespace jacana::tools
