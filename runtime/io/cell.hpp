#pragma once

#include <optional>
#include <string>

/// What one cell of a table says.
namespace jacana::io {

/// Without the spaces round it, no-break ones included.
std::string_view trim(std::string_view text);

/// Empty, or one of the usual words for a value that is not there.
bool is_missing(std::string_view cell);

/// `decimal` is '.' or ','. Digits may be grouped in threes by the other one, a space or an apostrophe.
std::optional<double> parse_number(std::string_view cell, char decimal);

inline bool is_digit(char sign) { return sign >= '0' && sign <= '9'; }
inline bool has_digit(std::string_view cell) { return cell.find_first_of("0123456789") != std::string::npos; }

/// Whether it parses with either decimal mark.
inline bool is_number(std::string_view cell) { return parse_number(cell, '.') || parse_number(cell, ','); }

/// Lower case, for ASCII letters only.
std::string lowered(std::string_view text);
/// The `list` has a space before and after each word.
bool is_listed(std::string_view word, std::string_view list);
/// Ignores case.
bool has_suffix(std::string_view text, std::string_view suffix);

}  // namespace jacana::io
