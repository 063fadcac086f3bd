#include "tools/driver/language/access.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <map>

#include "tools/driver/language/names.hpp"
#include "tools/driver/text/display.hpp"
#include "tools/table/closure.hpp"
#include "tools/table/subscript.hpp"
#include "tools/table/table.hpp"
#include "tools/table/tensor_methods.hpp"

namespace jacana::driver {
namespace {

using tools::Container;
using tools::ContainerPtr;

/// How many of start, start + step, ... come before stop.
std::int64_t count_steps(std::int64_t start, std::int64_t stop, std::int64_t step) {
  if (step == 0) throw ValueError("a step cannot be zero.");
  if (step > 0 ? stop <= start : stop >= start) return 0;
  const std::uint64_t span = static_cast<std::uint64_t>(std::max(start, stop)) - std::min(start, stop);
  const std::uint64_t stride = step > 0 ? step : 0 - static_cast<std::uint64_t>(step);
  const std::uint64_t last = (span - 1) / stride;
  if (last >= std::numeric_limits<std::int64_t>::max())
    throw ValueError("range: the length does not fit in 64 bits.");
  return static_cast<std::int64_t>(last + 1);
}

struct Range final : tools::Object, std::enable_shared_from_this<Range> {
  Range(std::int64_t start, std::int64_t stop, std::int64_t step)
      : start(start), step(step), size(count_steps(start, stop, step)) {}

  std::int64_t at(std::uint64_t position) const { return static_cast<std::int64_t>(start + position * step); }

  std::string type_name() const override { return "range"; }
  bool is_callable() const override { return false; }
  Value call(const tools::Arguments& /*arguments*/) const override {
    throw TypeError("a range is not a function.");
  }
  ContainerPtr open() const override {
    return list_of(Sequence(tools::ObjectPtr(shared_from_this())).items()).open();
  }

  std::int64_t start;
  std::int64_t step;
  std::int64_t size;
};

std::vector<Subscript> subscripts_of(const Keys& keys) {
  std::vector<Subscript> subscripts;
  for (const Key& key : keys) {
    if (const auto* value = std::get_if<Value>(&key)) {
      subscripts.push_back(tools::subscript_of(*value));
    } else if (const auto* slice = std::get_if<Slice>(&key)) {
      subscripts.emplace_back(*slice);
    } else if (const auto* traced = std::get_if<TensorSlice>(&key)) {
      subscripts.emplace_back(*traced);
    } else {
      subscripts.emplace_back(Ellipsis{});
    }
  }
  return subscripts;
}

const Value& only_key(const Value& object, const Keys& keys) {
  if (keys.size() == 1 && std::holds_alternative<Value>(keys[0])) return std::get<Value>(keys[0]);
  throw TypeError(
      fmt::format("a {} takes one plain index here. Make a tensor with asarray.", object.type_name()));
}

ContainerPtr opened(const Value& object) {
  if (ContainerPtr container = object.open()) return container;
  throw TypeError(fmt::format("a value of type {} cannot be indexed.", object.type_name()));
}

std::size_t position_in(const Container& sequence, const Value& key) {
  const auto position = tools::read_as<std::int64_t>(key, "index", "a position");
  const std::int64_t size = std::ssize(sequence.items);
  if (position >= -size && position < size) return position < 0 ? position + size : position;
  throw IndexError(fmt::format("index: {} is out of range for {} items.", position, size));
}

Value sliced(const Container& sequence, const Slice& slice) {
  const std::int64_t size = std::ssize(sequence.items);
  const std::int64_t low = slice.step > 0 ? 0 : -1;
  const auto bound = [&](std::optional<std::int64_t> given, bool from_low) {
    if (!given) return from_low ? low : low + size;
    return std::clamp(*given < 0 ? *given + size : *given, low, low + size);
  };
  const Range range(bound(slice.start, slice.step > 0), bound(slice.stop, slice.step < 0), slice.step);
  tools::Values items;
  for (std::int64_t i = 0; i < range.size; ++i) items.push_back(sequence.items[range.at(i)]);
  return sequence.kind == Container::Kind::list ? list_of(std::move(items)) : tuple_of(std::move(items));
}

/// The method must live for good.
Value bound(const tools::Object& method, const Value& object) {
  return tools::closure({object}, [&method](const tools::Callable& self, const tools::Arguments& arguments) {
    return call_method(method, self.value, arguments);
  });
}

std::optional<Value> instance_attribute(const Value& object, const std::string& name) {
  const tools::Class& type = object.instance()->type();
  if (const auto* attribute = type.attribute(name)) return call_method(*attribute->get.object(), object);
  const tools::Object* method = type.method(name);
  return method ? std::optional(bound(*method, object)) : std::nullopt;
}

const std::map<std::string, Value>& tensor_methods() {
  static const auto methods = [] {
    std::map<std::string, Value> all = {
        {"item", tools::named_function({"item(self)", tools::item_of, ""}).value},
        {"to_device", tools::named_function(
                          {"to_device(self, device)",
                           +[](const Tensor& x, std::string_view device) { return x.to_device(device); }, ""})
                          .value},
    };
    for (const tools::Entry& entry : tools::tensor_methods()) {
      const auto [name, function] = tools::named_function(entry);
      all.emplace(name, function);
    }
    return all;
  }();
  return methods;
}

std::optional<Value> tensor_attribute(const Tensor& tensor, const std::string& name) {
  for (const tools::Property& property : tools::tensor_properties()) {
    if (property.name == name) return property.get(tensor);
  }
  const auto method = tensor_methods().find(name);
  if (method == tensor_methods().end()) return std::nullopt;
  return bound(*method->second.object(), tensor);
}

/// Ends an error about a key that is not there.
std::string advice_on_keys(const Value& object, const Value& key) {
  const auto* name = key.get<std::string>();
  std::string guess = name ? suggestion(*name, attribute_names(object)) : "";
  const auto* container = object.get<ContainerPtr>();
  if (!guess.empty() || !container || (*container)->keys.empty()) return guess;
  constexpr std::size_t most_listed = 50;
  const tools::Values& keys = (*container)->keys;
  std::string listed;
  for (const Value& own : std::span(keys).first(std::min(keys.size(), most_listed)))
    listed += (listed.empty() ? " It has " : ", ") + represent(own);
  return listed + (keys.size() > most_listed ? fmt::format(" and {} more.", keys.size() - most_listed) : ".");
}

/// A tuple that holds another twice, again and again, is small to store but too large to compare.
constexpr std::int64_t most_key_items = 1'000'000;

Value plain_key(const Value& value, std::int64_t& items_seen) {
  if (++items_seen > most_key_items)
    throw ValueError(fmt::format("a key has more than {} items. Use a shorter one.", most_key_items));
  if (const auto* container = value.get<ContainerPtr>()) {
    Container plain = **container;
    for (Value& item : plain.items) item = plain_key(item, items_seen);
    for (Value& key : plain.keys) key = plain_key(key, items_seen);
    return plain;
  }
  const auto* tensor = value.get<Tensor>();
  if (!tensor) return value;
  if (tensor->ndim() == 0) return tools::item_of(*tensor);
  throw TypeError(fmt::format("a tensor of shape {} cannot be a key. Use a number, a string or a tuple.",
                              to_string(tensor->shape())));
}

}  // namespace

Value as_key(const Value& value) {
  std::int64_t items_seen = 0;
  return plain_key(value, items_seen);
}

Value get_item(const Value& object, const Keys& keys) {
  if (const std::optional<Tensor> tensor = object.to_tensor()) return index(*tensor, subscripts_of(keys));
  const ContainerPtr container = opened(object);
  if (!container->is_dict()) {
    if (keys.size() == 1 && std::holds_alternative<Slice>(keys[0]))
      return sliced(*container, std::get<Slice>(keys[0]));
    return container->items[position_in(*container, only_key(object, keys))];
  }
  const Value key = as_key(only_key(object, keys));
  if (const Value* found = container->find(key)) return *found;
  throw IndexError(fmt::format("there is no key {}.{}", represent(key), advice_on_keys(object, key)));
}

void set_item(Value& object, const Keys& keys, const Value& item) {
  if (const auto* tensor = object.get<Tensor>()) {
    const Tensor value = tools::value_for({&item, "x[i] = value", "value"}, tensor->dtype());
    object = updated(*tensor, subscripts_of(keys), value);
    return;
  }
  if (object.instance())
    throw TypeError(fmt::format("a {} is not changed by []. Use its methods.", object.type_name()));
  if (!object.get<ContainerPtr>()) {
    Value list = *opened(object);
    set_item(list, keys, item);
    object = std::move(list);
    return;
  }
  const Container& container = **object.get<ContainerPtr>();
  if (!container.is_dict()) return object.replace_item(position_in(container, only_key(object, keys)), item);
  const Value key = as_key(only_key(object, keys));
  if (const Value* found = container.find(key))
    return object.replace_item(found - container.items.data(), item);
  object.add_item(key, item);
}

void set_inner_item(Value& object, std::span<const Keys> path, const Value& item) {
  if (path.size() == 1) return set_item(object, path[0], item);
  Value inner = get_item(object, path[0]);
  if (!inner.get<ContainerPtr>()) {
    set_inner_item(inner, path.subspan(1), item);
    return set_item(object, path[0], inner);
  }
  // It is taken out, so that it can change without a copy. Putting it back must not fail.
  int deepest = item.depth();
  for (const Key& key : path.back()) {
    if (const auto* value = std::get_if<Value>(&key)) deepest = std::max(deepest, value->depth());
  }
  tools::checked_nesting(deepest + static_cast<int>(path.size()));
  set_item(object, path[0], {});
  try {
    set_inner_item(inner, path.subspan(1), item);
  } catch (...) {
    set_item(object, path[0], inner);
    throw;
  }
  set_item(object, path[0], inner);
}

Value get_attribute(const Value& object, const std::string& name) {
  if (const std::optional<Value> found = object.instance() ? instance_attribute(object, name) : std::nullopt)
    return *found;
  if (const std::optional<Tensor> tensor = object.to_tensor()) {
    if (const std::optional<Value> found = tensor_attribute(*tensor, name)) return *found;
    throw TypeError(fmt::format("a {0} has no attribute '{1}'. If that is a function, write {1}(x).",
                                object.type_name(), name));
  }
  const auto* container = object.get<ContainerPtr>();
  if (const Value* found = container ? (*container)->find(name) : nullptr) return *found;
  throw TypeError(fmt::format("this {} has no attribute '{}'.{}", object.type_name(), name,
                              advice_on_keys(object, name)));
}

std::vector<std::string> attribute_names(const Value& object) {
  std::vector<std::string> names;
  if (object.instance()) {
    for (const auto& attribute : object.instance()->type().attributes()) names.push_back(attribute.name);
    for (const auto& method : object.instance()->type().methods()) {
      if (!method.name.starts_with('_')) names.push_back(method.name);
    }
  } else if (object.get<Tensor>()) {
    for (const tools::Property& property : tools::tensor_properties()) names.emplace_back(property.name);
    for (const auto& method : tensor_methods()) names.push_back(method.first);
  } else if (const auto* container = object.get<ContainerPtr>()) {
    for (const Value& key : (*container)->keys) {
      if (const auto* name = key.get<std::string>()) names.push_back(*name);
    }
  }
  return names;
}

void set_attribute(const Value& object, const std::string& name, const Value& value) {
  const auto* attribute = object.instance() ? object.instance()->type().attribute(name) : nullptr;
  if (!attribute || attribute->set.is_none()) {
    throw TypeError(fmt::format("this {} has no attribute '{}' that can be set.", object.type_name(), name));
  }
  call_method(*attribute->set.object(), object, {{value}});
}

Value make_range(std::int64_t start, std::int64_t stop, std::int64_t step) {
  return tools::ObjectPtr(std::make_shared<const Range>(start, stop, step));
}

Sequence::Sequence(const Value& value) : value_(value) {
  if (const auto* range = dynamic_cast<const Range*>(value.object())) {
    size_ = range->size;
  } else if (const auto* container = value.get<ContainerPtr>()) {
    size_ = std::ssize((*container)->items);
  } else if (const std::optional<Tensor> tensor = value.to_tensor(); tensor && tensor->ndim() > 0) {
    value_ = *tensor;
    size_ = tensor->shape()[0];
  } else {
    throw TypeError(fmt::format("this {} has no items. Use a list, a range, or a tensor with an axis.",
                                value.type_name()));
  }
}

Value Sequence::operator[](std::int64_t position) const {
  if (const auto* tensor = value_.get<Tensor>()) return (*tensor)[position];
  if (const auto* range = dynamic_cast<const Range*>(value_.object())) return range->at(position);
  const Container& container = **value_.get<ContainerPtr>();
  return (container.is_dict() ? container.keys : container.items)[position];
}

tools::Values Sequence::items() const {
  constexpr std::int64_t most_items = 10'000'000;
  if (size_ > most_items) {
    throw ValueError(
        fmt::format("{} items are too many for a list, which takes {}. Use a tensor.", size_, most_items));
  }
  tools::Values items;
  items.reserve(size_);
  for (std::int64_t i = 0; i < size_; ++i) items.push_back((*this)[i]);
  return items;
}

}  // namespace jacana::driver
