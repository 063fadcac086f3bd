#include "tools/table/classes/stateful.hpp"

#include <fmt/core.h>

#include "tools/table/host_lock.hpp"
#include "tools/table/nest.hpp"

namespace jacana::tools {
namespace {

void collect(const Argument& argument, std::vector<Variable>& found, int depth) {
  const Value& value = *argument.value;
  if (const Variable* variable = held_by<Variable>(value)) {
    found.push_back(*variable);
    return;
  }
  ContainerPtr container = value.open();
  if (container && is_dataclass(*container)) {
    map_leaves(value, [&](const Value& field) {
      if (const Variable* variable = held_by<Variable>(field)) found.push_back(*variable);
      check_hides_no_variable(argument.function, field);
      return field;
    });
    return;
  }
  if (!container && value.object()) container = value.object()->drain();
  if (!container) argument.reject("Variables, or lists of them");
  for (const Value& item : container->items) collect(argument.part(item), found, checked_nesting(depth + 1));
}

const Stateful& stateful_in(const Value& self, std::string_view method) {
  const Stateful* held = self.instance() ? self.instance()->stateful() : nullptr;
  if (held == nullptr) Argument{&self, method, "self"}.reject("an object with state");
  return *held;
}

void load_state(const Value& self, const Value& state) {
  const Stateful& held = stateful_in(self, "load_state_dict");
  const NamedTensors tensors = named_tensors_in({&state, "load_state_dict", "state"});
  const Unlocked unlocked;
  held.load_state_dict(tensors);
}

}  // namespace

std::vector<Variable> variables_in(const Argument& argument) {
  std::vector<Variable> found;
  collect(argument, found, 0);
  return found;
}

void check_hides_no_variable(std::string_view function, const Value& setting) {
  if (!setting.object() || setting.instance() || !hides_variable || !hides_variable(setting)) return;
  throw TypeError(fmt::format(
      "{0}: a dataclass holds an object of type {1}, which is no nest, so the Variables in it would be left "
      "out. Make {1} a dataclass, or give its field metadata={{'static': True}} to leave them out.",
      function, setting.type_name()));
}

Value dict_of_tensors(const NamedTensors& tensors) {
  std::vector<Named> entries;
  for (const auto& [name, tensor] : tensors) entries.push_back({name, tensor});
  return dict_of(entries);
}

NamedTensors named_tensors_in(const Argument& argument) {
  const ContainerPtr container = argument.value->open();
  if (!container || !container->is_dict()) argument.reject("a dict from names to tensors");
  NamedTensors tensors;
  for (std::size_t i = 0; i < container->items.size(); ++i) {
    const auto* name = container->keys[i].get<std::string>();
    if (name == nullptr) argument.part(container->keys[i]).reject("a dict whose keys are strings");
    // A Variable is stored in its true dtype, whatever the autocast scope.
    const Variable* variable = held_by<Variable>(container->items[i]);
    tensors[*name] = variable ? variable->true_value() : array_of(argument.part(container->items[i]), {});
  }
  return tensors;
}

Entries with_state_methods(Entries methods) {
  methods.emplace_back(
      "state_dict(self)",
      +[](const Value& self) { return dict_of_tensors(stateful_in(self, "state_dict").state_dict()); },
      "A snapshot of the state, as a dict of tensors.");
  methods.emplace_back("load_state_dict(self, state)", load_state,
                       "Restores what state_dict() gave, or changes nothing.");
  return methods;
}

}  // namespace jacana::tools
