#include "tools/driver/text/source.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace jacana::driver {
namespace {

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xC0) != 0x80; }

std::size_t character_count(std::string_view text) { return std::ranges::count_if(text, starts_character); }

std::string describe(const Source& source, std::size_t offset, std::string_view problem) {
  constexpr std::size_t most_context = 100;
  const std::string_view text = source.text;
  std::string_view before = text.substr(0, offset);
  const std::size_t line = source.first_line + std::ranges::count(before, '\n');
  before.remove_prefix(before.rfind('\n') + 1);
  const std::size_t column = character_count(before) + 1;

  before.remove_prefix(before.size() - std::min(before.size(), most_context));
  while (!before.empty() && !starts_character(before.front())) before.remove_prefix(1);
  std::size_t end = std::min({text.find('\n', offset), text.size(), offset + most_context});
  while (end < text.size() && !starts_character(text[end])) ++end;
  return fmt::format("{}:{}:{}: {}\n    {}{}\n    {}^", source.name, line, column, problem, printable(before),
                     printable(text.substr(offset, end - offset)), std::string(character_count(before), ' '));
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown(text);
  std::ranges::replace_if(shown, [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, ' ');
  return shown;
}

ScriptError::ScriptError(const Source& source, std::size_t offset, std::string_view problem)
    : Error(describe(source, offset, problem)) {}

}  // namespace jacana::driver
