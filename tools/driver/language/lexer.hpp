#pragma once

#include <vector>

#include "tools/driver/text/source.hpp"
#include "tools/table/value.hpp"

namespace jacana::driver {

/// A model is one expression on each side of "~". It reserves no words, so `lambda` can be a parameter.
enum class Dialect : std::uint8_t { script, model };

struct Token {
  /// A symbol is an operator, a bracket or a reserved word.
  enum class Kind : std::uint8_t { name, literal, symbol, newline, indent, dedent, end };

  Kind kind = Kind::end;
  std::size_t offset = 0;
  std::string_view text;  ///< Points into the source.
  tools::Value value;     ///< Of a literal.
};

/// The last token is always `end`. Throws `ScriptError`.
std::vector<Token> tokenize(const Source& source, Dialect dialect);

/// Brackets that a line opens, less those that it closes.
int bracket_balance(std::string_view line);

/// The word that a line starts with, if it is not indented.
std::string_view leading_word(std::string_view line);

}  // namespace jacana::driver
