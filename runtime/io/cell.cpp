#include "runtime/io/cell.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>

namespace jacana::io {
namespace {

using namespace std::string_view_literals;

constexpr std::array spaces = {" "sv,      "\t"sv,     "\u00A0"sv, "\u202F"sv,
                               "\u2009"sv, "\u200B"sv, "\uFEFF"sv, "\0"sv};

bool skip(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool skip_space(std::string_view& text) {
  return std::ranges::any_of(spaces, [&](std::string_view space) { return skip(text, space); });
}

std::size_t leading_digits(std::string_view text) {
  return std::ranges::find_if_not(text, is_digit) - text.begin();
}

std::optional<double> parse_plain(std::string_view text, char decimal) {
  double value = 0;
  const char* end = text.data() + text.size();
  const auto [stop, error] = fast_float::from_chars_advanced(
      text.data(), end, value, fast_float::parse_options(fast_float::chars_format::general, decimal));
  // From version 4 on, it calls a number that rounds to zero or to infinity out of range, and still gives it.
  return error != std::errc::invalid_argument && stop == end ? std::optional(value) : std::nullopt;
}

/// Rewrites the other ways to spell a number: signs, groups of digits and Fortran's exponent.
std::optional<std::string> plain_spelling(std::string_view text, char decimal) {
  std::string plain = skip(text, "-") || skip(text, "\u2212") ? "-" : "";
  if (plain.empty()) skip(text, "+");
  if (text.starts_with('-')) return std::nullopt;
  const std::size_t head = leading_digits(text);
  const bool may_group = head >= 1 && head <= 3 && text[0] != '0';
  plain += text.substr(0, head);
  text.remove_prefix(head);
  const std::size_t ungrouped = text.size();
  while (may_group && (skip(text, decimal == '.' ? "," : ".") || skip(text, "'") || skip(text, "\u2019") ||
                       skip_space(text))) {
    if (leading_digits(text) != 3) return std::nullopt;
    plain += text.substr(0, 3);
    text.remove_prefix(3);
  }
  // "1.234E0" has a decimal point: nobody groups the digits of a mantissa.
  if (text.size() < ungrouped && text.find_first_of("eEdD") != std::string_view::npos) return std::nullopt;
  for (std::size_t marks = 0; !text.empty();) {
    if ((text[0] == '.' || text[0] == ',') && (text[0] != decimal || ++marks > 1)) return std::nullopt;
    plain += text.starts_with("\u2212") ? '-' : text[0] == 'D' || text[0] == 'd' ? 'e' : text[0];
    if (!skip(text, "\u2212")) text.remove_prefix(1);
  }
  return plain;
}

}  // namespace

std::string_view trim(std::string_view text) {
  if (text.empty() || (text.front() > ' ' && text.back() > ' ' && text.front() < 127 && text.back() < 127))
    return text;
  while (skip_space(text)) continue;
  const auto trailing = [&](std::string_view space) { return text.ends_with(space); };
  for (const auto* space = spaces.begin();
       (space = std::ranges::find_if(spaces, trailing)) != spaces.end();) {
    text.remove_suffix(space->size());
  }
  return text;
}

std::string lowered(std::string_view text) {
  std::string small(text);
  for (char& sign : small) sign = sign >= 'A' && sign <= 'Z' ? static_cast<char>(sign - 'A' + 'a') : sign;
  return small;
}

bool is_listed(std::string_view word, std::string_view list) {
  return word.find(' ') == std::string::npos && list.find(" " + std::string(word) + " ") != std::string::npos;
}

bool has_suffix(std::string_view text, std::string_view suffix) { return lowered(text).ends_with(suffix); }

bool is_missing(std::string_view cell) {
  constexpr std::string_view words = " na n/a #n/a nan #nv #n/d null none - -- \u2013 \u2014 ";
  // Spelled so, "Na" is sodium.
  return cell.empty() ||
         (cell.size() < 5 && !is_digit(cell.back()) && cell != "Na" && is_listed(lowered(cell), words));
}

std::optional<double> parse_number(std::string_view cell, char decimal) {
  if (const std::optional<double> value = parse_plain(cell, decimal)) return value;
  if (cell.empty() || (cell[0] >= 'A' && cell[0] <= 'z')) return std::nullopt;
  const std::optional<std::string> plain = plain_spelling(cell, decimal);
  return plain ? parse_plain(*plain, decimal) : std::nullopt;
}

}  // namespace jacana::io
