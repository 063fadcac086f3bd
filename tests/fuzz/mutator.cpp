#include "tests/fuzz/mutator.hpp"

#include <algorithm>

namespace jacana::fuzz {
namespace {

/// Replaces the first run of these letters at or after `start`, if there is one.
void replace_run(std::string& text, std::size_t start, std::string_view letters, const std::string& by) {
  const std::size_t first = std::min(text.find_first_of(letters, start), text.size());
  text.replace(first, text.find_first_not_of(letters, first) - first, by);
}

}  // namespace

Strings split(std::string_view text, std::string_view separator) {
  Strings parts;
  for (std::size_t start = 0; start <= text.size(); start += parts.back().size() + separator.size())
    parts.emplace_back(text.substr(start, text.find(separator, start) - start));
  return parts;
}

void Mutator::change_bytes(std::string& text) {
  if (edit_bytes_) return edit_bytes_(text);
  const std::size_t at = below(text.size() + 1);
  const std::size_t length = 1 + below(8);
  switch (below(4)) {
    case 0: text.erase(at, length); break;
    case 1: text.insert(at, text.substr(below(text.size() + 1), length)); break;
    default: text.replace(at, 1, 1, static_cast<char>(below(256)));
  }
}

void Mutator::change_text(std::string& text) {
  static const Strings edges = split(
      "0 1 2 3 7 -1 -2 64 65 255 65536 2147483647 2147483648 4294967296 72057594037927936 "
      "4611686018427387904 "
      "9223372036854775807 -9223372036854775807 9223372036854775808 18446744073709551616 1e308 1e-320",
      " ");
  constexpr std::string_view letters = "_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
  const std::size_t at = below(text.size() + 1);
  switch (below(6)) {
    case 0: replace_run(text, at, "0123456789", pick(edges)); break;
    case 1: replace_run(text, text.find_first_not_of(letters, at), letters, pick(words_)); break;
    case 2: text.insert(at, pick(words_)); break;
    default: change_bytes(text);
  }
}

}  // namespace jacana::fuzz
