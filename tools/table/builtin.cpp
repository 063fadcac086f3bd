#include "tools/table/builtin.hpp"

#include <fmt/core.h>

#include <charconv>

namespace jacana::tools {
namespace {

constexpr std::size_t most_parameters = 10;

Value parse_default(std::string_view text) {
  if (text == "None") return {};
  if (text == "True" || text == "False") return text == "True";
  if (text == "()") return tuple_of(Values{});
  if (text.starts_with('\'')) return std::string(text.substr(1, text.size() - 2));
  const char* end = text.data() + text.size();
  if (std::int64_t integer = 0; std::from_chars(text.data(), end, integer).ptr == end) return integer;
  if (double real = 0; std::from_chars(text.data(), end, real).ptr == end) return real;
  throw std::logic_error(fmt::format("the table cannot express the default {}", text));
}

}  // namespace

Builtin::Builtin(const Entry& entry) : entry_(entry), name_(signature().substr(0, signature().find('('))) {
  std::string_view rest = signature().substr(name_.size() + 1);
  rest.remove_suffix(1);
  bool by_position = true;
  while (!rest.empty()) {
    const std::string_view text = rest.substr(0, rest.find(", "));
    rest.remove_prefix(std::min(rest.size(), text.size() + 2));
    if (text == "/") {
      for (Parameter& parameter : parameters_) parameter.by_keyword = false;
    } else if (text.starts_with('*')) {
      by_position = false;
      variadic_ = text.size() > 1;
      if (variadic_) parameters_.push_back({.name = text.substr(1), .by_keyword = false});
    } else {
      const std::size_t equals = text.find('=');
      parameters_.push_back({.name = text.substr(0, equals)});
      if (equals != std::string_view::npos)
        parameters_.back().fallback = parse_default(text.substr(equals + 1));
      positional_count_ += by_position ? 1 : 0;
    }
  }
  if (parameters_.size() != entry.width || entry.width > most_parameters) {
    throw std::logic_error(
        fmt::format("{} does not fit a function of {} parameters", signature(), entry.width));
  }
}

Value Builtin::call(const Arguments& arguments) const {
  const Values& given = arguments.positional;
  const std::size_t named = std::min(given.size(), positional_count_);
  std::array<Argument, most_parameters> bound;
  for (std::size_t i = 0; i < named; ++i) bound[i].value = &given[i];

  Value rest;
  if (variadic_) {
    rest = tuple_of(Values(given.begin() + static_cast<std::ptrdiff_t>(named), given.end()));
    bound[positional_count_].value = &rest;
  } else if (given.size() > named) {
    refuse(fmt::format("{} positional arguments are too many", given.size()));
  }
  for (const auto& [keyword, value] : arguments.keywords) {
    Argument& argument = bound[position_of(keyword)];
    if (argument.value) refuse(fmt::format("'{}' is given twice", keyword));
    argument.value = &value;
  }

  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    const std::optional<Value>& fallback = parameters_[i].fallback;
    const Value* value = bound[i].value;
    if (!value && !fallback) refuse(fmt::format("'{}' is missing", parameters_[i].name));
    if (!value) value = &*fallback;
    if (value->is_none() && fallback && fallback->is_none()) value = nullptr;
    bound[i] = {value, name_, parameters_[i].name};
  }
  return entry_.invoke(entry_.function, bound.data());
}

std::size_t Builtin::position_of(std::string_view keyword) const {
  for (std::size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i].by_keyword && parameters_[i].name == keyword) return i;
  }
  refuse(fmt::format("there is no keyword '{}'", keyword));
}

void Builtin::refuse(const std::string& problem) const {
  throw TypeError(fmt::format("{}: {}. Call it as {}.", name_, problem, signature()));
}

Named named_function(const Entry& entry) {
  const auto builtin = std::make_shared<const Builtin>(entry);
  return {std::string(builtin->name()), ObjectPtr(builtin)};
}

}  // namespace jacana::tools
