#include "tools/driver/language/help.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tools/driver/language/commands.hpp"
#include "tools/driver/language/names.hpp"
#include "tools/driver/language/script_function.hpp"
#include "tools/table/class.hpp"

namespace jacana::driver {
namespace {

using tools::Builtin;
using tools::Value;

constexpr std::string_view introduction = R"(The language is a small Python, with every function at hand:

    f = lambda x: sin(x) * sum(x**2)
    jacobian(f)(asarray([1.0, 2.0, 3.0]))
    plot(sin(linspace(0, 7, 100)))

help(jacobian) explains one function, help('word') searches, and exit() leaves. These show what the JIT does:

)";

std::string overview() {
  constexpr std::size_t widest = 100;
  constexpr std::array operands = {"", "expression", "statement"};
  std::string text(introduction);
  for (const ColonCommand& command : colon_commands()) {
    const std::string usage = fmt::format(":{} {}", command.name, operands[static_cast<int>(command.takes)]);
    text += fmt::format("    {:<22}{}\n", usage, command.doc);
  }
  text += "\nThe names are:\n\n   ";
  for (const auto& [name, value] : builtin_names()) {
    if (text.size() - text.rfind('\n') + name.size() > widest) text += "\n   ";
    text += " " + name;
  }
  return text + "\n";
}

std::string entry_of(const Builtin& builtin) {
  return fmt::format("{}\n    {}\n", builtin.signature(), builtin.doc());
}

std::string members_of(const tools::Class& type) {
  std::string text;
  for (const auto& [name, method] : type.methods()) {
    if (!name.starts_with('_')) text += "." + entry_of(dynamic_cast<const Builtin&>(*method.object()));
  }
  for (const auto& attribute : type.attributes())
    text += fmt::format(".{}\n    {}\n", attribute.name,
                        dynamic_cast<const Builtin&>(*attribute.get.object()).doc());
  return text;
}

bool mentions(std::string_view text, std::string_view word) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  return word.empty() || !std::ranges::search(text, word, {}, lower, lower).empty();
}

/// The functions in `value`, which may be a namespace, that have the word in their name or description.
std::string matches(const Value& value, std::string_view word) {
  if (const auto* builtin = dynamic_cast<const Builtin*>(value.object()))
    return mentions(builtin->name(), word) || mentions(builtin->doc(), word) ? entry_of(*builtin) : "";
  std::string text;
  if (const auto* members = value.get<tools::ContainerPtr>()) {
    for (const Value& member : (*members)->items) text += matches(member, word);
  }
  return text;
}

std::string description(const Value& topic) {
  if (const auto* builtin = dynamic_cast<const Builtin*>(topic.object())) {
    const auto* type = dynamic_cast<const tools::Class*>(builtin);
    return entry_of(*builtin) + (type ? members_of(*type) : "");
  }
  if (topic.instance()) return entry_of(topic.instance()->type()) + members_of(topic.instance()->type());
  if (const std::optional<std::string> signature = script_signature(topic)) return *signature + "\n";
  if (const auto* tensor = topic.get<Tensor>())
    return fmt::format("A {} tensor of shape {}.\n", to_string(tensor->dtype()), to_string(tensor->shape()));
  const std::string members = matches(topic, "");
  return members.empty() ? fmt::format("A value of type {}.\n", topic.type_name()) : members;
}

std::string search(const std::string& word) {
  if (const auto named = builtin_names().find(word); named != builtin_names().end())
    return description(named->second);
  std::string text;
  for (const auto& [name, value] : builtin_names()) {
    const auto* builtin = dynamic_cast<const Builtin*>(value.object());
    // A second name for a function would list it twice.
    if (!builtin || builtin->name() == name) text += matches(value, word);
  }
  return text.empty() ? fmt::format("No function mentions '{}'. help() lists them all.\n", word) : text;
}

}  // namespace

std::string help_text(const Value& topic) {
  const auto* word = topic.get<std::string>();
  std::string text = topic.is_none() ? overview() : word ? search(*word) : description(topic);
  text.pop_back();
  return text;
}

}  // namespace jacana::driver
