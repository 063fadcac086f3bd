// Values, and calls of the table's functions.
#include <fmt/core.h>

#include <map>

#include "jacana/inspect.hpp"
#include "tools/c/handles.hpp"
#include "tools/table/closure.hpp"
#include "tools/table/table.hpp"

using namespace jacana;
using namespace jacana::c;

namespace {

const Value& named(std::string_view name) {
  // Never destroyed, so that other threads may still call at exit.
  static const auto* const names = [] {
    auto* made = new std::map<std::string, Value, std::less<>>;
    for (const auto& [key, value] : tools::public_names()) made->emplace(key, value);
    return made;
  }();
  const auto found = names->find(name);
  if (found != names->end()) return found->second;
  throw ValueError(
      fmt::format("jacana_call: there is no function '{}'. Names are Python's, without 'jc.'.", name));
}

jacana_value* applied(const Value& function, std::size_t count, jacana_value* const* arguments) {
  const auto callable = tools::read_as<tools::Callable>(function, "call", "what is called");
  return handle_for(callable(arguments_of(count, arguments)));
}

Value attribute_of(const Value& object, const std::string& name) {
  if (const tools::ContainerPtr record = object.open()) {
    if (const Value* field = record->find(name)) return *field;
  } else if (const tools::Instance* instance = object.instance()) {
    if (const auto* attribute = instance->type().attribute(name))
      return tools::call_method(*attribute->get.object(), object);
    if (const tools::Object* method = instance->type().method(name)) {
      return tools::closure({object}, [method](const tools::Callable& self, const tools::Arguments& given) {
        return tools::call_method(*method, self.value, given);
      });
    }
  }
  for (const tools::Property& property : tools::tensor_properties()) {
    const std::optional<Tensor> tensor = name == property.name ? object.to_tensor() : std::nullopt;
    if (tensor) return property.get(*tensor);
  }
  throw ValueError(fmt::format("jacana_attribute: a {} has no '{}'.", object.type_name(), name));
}

Value item_at(const Value& sequence, std::int64_t position) {
  const tools::ContainerPtr container = sequence.open();
  if (!container) return tools::read_as<Tensor>(sequence, "jacana_item", "sequence")[position];
  const std::int64_t count = std::ssize(container->items);
  if (position < -count || position >= count)
    throw IndexError(fmt::format("jacana_item: position {} is out of range for {} items.", position, count));
  return container->items[position < 0 ? position + count : position];
}

}  // namespace

const char* jacana_version() { return version().data(); }

int jacana_set_threads(int count) {
  return guarded([&] { config::set_threads(count); });
}

jacana_value* jacana_none() {
  return guarded([] { return handle_for({}); });
}

jacana_value* jacana_bool(int truth) {
  return guarded([&] { return handle_for(truth != 0); });
}

jacana_value* jacana_int(std::int64_t number) {
  return guarded([&] { return handle_for(number); });
}

jacana_value* jacana_float(double number) {
  return guarded([&] { return handle_for(number); });
}

jacana_value* jacana_string(const char* text) {
  return guarded([&] { return handle_for(required(text, "jacana_string: text")); });
}

jacana_value* jacana_list(std::size_t count, jacana_value* const* items) {
  return guarded([&] {
    tools::Arguments given = arguments_of(count, items);
    if (!given.keywords.empty()) throw TypeError("jacana_list: a keyword belongs in a call, not in a list.");
    return handle_for(tools::list_of(std::move(given.positional)));
  });
}

jacana_value* jacana_keyword(const char* name, const jacana_value* value) {
  return guarded([&] { return handle_for(value_of(value), required(name, "jacana_keyword: name")); });
}

jacana_value* jacana_call(const char* name, std::size_t count, jacana_value* const* arguments) {
  return guarded([&] { return applied(named(required(name, "jacana_call: name")), count, arguments); });
}

jacana_value* jacana_apply(const jacana_value* function, std::size_t count, jacana_value* const* arguments) {
  return guarded([&] { return applied(value_of(function), count, arguments); });
}

jacana_value* jacana_item(const jacana_value* sequence, std::int64_t position) {
  return guarded([&] { return handle_for(item_at(value_of(sequence), position)); });
}

jacana_value* jacana_attribute(const jacana_value* object, const char* name) {
  return guarded(
      [&] { return handle_for(attribute_of(value_of(object), required(name, "jacana_attribute: name"))); });
}

jacana_value* jacana_function(jacana_callback callback, void* context) {
  const auto body = [callback, context](const tools::Callable& /*none*/, const tools::Arguments& given) {
    if (!given.keywords.empty()) throw TypeError("call: a function of C takes its arguments by position.");
    const Scope scope;
    std::vector<jacana_value*> handles;
    for (const Value& value : given.positional) handles.push_back(handle_for(value));
    return value_of(callback(context, handles.size(), handles.data()));
  };
  return guarded([&] {
    required(callback, "jacana_function: callback");
    return handle_for(tools::closure({}, body));
  });
}
