#include "tools/table/argument.hpp"

#include <fmt/core.h>

#include <utility>

#include "jacana/frontend.hpp"

namespace jacana::tools {
namespace {

/// The plain number that a scalar tensor or a scalar of the host stands for; any other value is itself.
Value plain(const Value& value) {
  if (value.is_number()) return value;
  const std::optional<Tensor> tensor = value.to_tensor();
  return tensor && tensor->ndim() == 0 ? item_of(*tensor) : value;
}

[[noreturn]] void reject_choice(const Argument& argument, std::string_view choices) {
  const auto* text = argument.value->get<std::string>();
  if (!text) argument.reject(choices);
  throw ValueError(
      fmt::format("{}: {} must be {}, not '{}'.", argument.function, argument.name, choices, *text));
}

}  // namespace

void Argument::reject(std::string_view wanted) const {
  throw TypeError(fmt::format("{}: {} must be {}, not {}.", function, name, wanted, value->type_name()));
}

Values Argument::items() const {
  const ContainerPtr container = value->open();
  return container && !container->is_dict() ? container->items : Values{*value};
}

void read(const Argument& argument, Value& out) { out = *argument.value; }

void read(const Argument& argument, Callable& out) {
  const Object* object = argument.value->object();
  if (!object || !object->is_callable()) argument.reject("a function");
  out.value = *argument.value;
}

void read(const Argument& argument, Tensor& out) {
  std::optional<Tensor> tensor = argument.value->to_tensor();
  out = tensor ? std::move(*tensor) : array_of(argument, std::nullopt);
}

void read(const Argument& argument, Tensors& out) {
  const ContainerPtr container = argument.value->open();
  if (!container || container->is_dict()) argument.reject("a list or tuple of tensors");
  out.clear();
  for (const Value& item : container->items) read(argument.part(item), out.emplace_back());
}

void read(const Argument& argument, bool& out) {
  const Value value = plain(*argument.value);
  if (!value.get<bool>()) argument.reject("True or False");
  out = *value.get<bool>();
}

void read(const Argument& argument, std::int64_t& out) {
  const Value value = plain(*argument.value);
  if (!value.get<std::int64_t>()) argument.reject("an integer that fits in 64 bits");
  out = *value.get<std::int64_t>();
}

void read(const Argument& argument, int& out) {
  std::int64_t wide = 0;
  read(argument, wide);
  if (!std::in_range<int>(wide)) {
    throw ValueError(fmt::format("{}: {} is out of range: {}.", argument.function, argument.name, wide));
  }
  out = static_cast<int>(wide);
}

void read(const Argument& argument, double& out) {
  const std::optional<Tensor> tensor =
      argument.value->is_number() ? std::nullopt : argument.value->to_tensor();
  if (tensor && frontend::watcher_of(*tensor) >= frontend::Watcher::tape) {
    throw TypeError(fmt::format(
        "{}: {} is a plain number, so no derivative can pass through it. Give it stop_gradient(x).",
        argument.function, argument.name));
  }
  if (tensor) frontend::check_convertible(argument.function, *tensor);
  const Value value = plain(*argument.value);
  const auto* integer = value.get<std::int64_t>();
  if (!integer && !value.get<double>()) argument.reject("a real number");
  out = integer ? static_cast<double>(*integer) : *value.get<double>();
}

void read(const Argument& argument, std::string_view& out) {
  if (!argument.value->get<std::string>()) argument.reject("a string");
  out = *argument.value->get<std::string>();
}

void read(const Argument& argument, std::string& out) {
  std::string_view view;
  read(argument, view);
  out = view;
}

void read(const Argument& argument, DType& out) {
  const Value& value = *argument.value;
  std::optional<DType> found = value.object() ? value.object()->to_dtype() : std::nullopt;
  if (value.get<DType>()) found = *value.get<DType>();
  for (const DType dtype : all_dtypes) {
    if (value.get<std::string>() && *value.get<std::string>() == to_string(dtype)) found = dtype;
  }
  if (!found) reject_choice(argument, "a dtype such as float32");
  out = *found;
}

void read(const Argument& argument, Axes& out) {
  std::optional<std::vector<int>> listed;
  read(argument, listed);
  out = listed ? Axes(std::move(*listed)) : Axes();
}

void read(const Argument& argument, Mode& out) {
  if (argument.value->same_as("auto")) {
    out = Mode::automatic;
  } else if (argument.value->same_as("forward")) {
    out = Mode::forward;
  } else if (argument.value->same_as("reverse")) {
    out = Mode::reverse;
  } else {
    reject_choice(argument, "'forward', 'reverse' or 'auto'");
  }
}

void read(const Argument& argument, Vectorize& out) {
  if (argument.value->same_as("auto")) {
    out = Vectorize::automatic;
  } else if (const auto* on = argument.value->get<bool>()) {
    out = *on ? Vectorize::on : Vectorize::off;
  } else {
    reject_choice(argument, "True, False or 'auto'");
  }
}

void read(const Argument& argument, Unconnected& out) {
  const bool zero = argument.value->same_as("zero");
  if (!zero && !argument.value->same_as("none")) reject_choice(argument, "'none' or 'zero'");
  out = zero ? Unconnected::zero : Unconnected::none;
}

std::string path_in(const Argument& argument) {
  const Object* object = argument.value->object();
  const std::optional<std::string> host_path = object ? object->to_path() : std::nullopt;
  return host_path ? *host_path : read_as<std::string>(*argument.value, argument.function, argument.name);
}

}  // namespace jacana::tools
