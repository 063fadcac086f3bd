#include "tools/driver/language/lexer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdlib>

namespace jacana::driver {
namespace {

using namespace std::string_view_literals;
constexpr std::array reserved_words = {"and"sv,  "as"sv,  "break"sv, "continue"sv, "def"sv,   "elif"sv,
                                       "else"sv, "for"sv, "if"sv,    "import"sv,   "in"sv,    "lambda"sv,
                                       "not"sv,  "or"sv,  "pass"sv,  "return"sv,   "while"sv, "with"sv};
/// Longer ones come first.
constexpr std::array symbols = {"..."sv, "**="sv, "//="sv, "**"sv, "//"sv, "=="sv, "!="sv, "<="sv, ">="sv,
                                "<<"sv,  ">>"sv,  "+="sv,  "-="sv, "*="sv, "/="sv, "%="sv, "@="sv};
constexpr std::string_view single_symbols = "+-*/%@^&|~<>=()[]{},:;.";
constexpr std::string_view opening_brackets = "([{";
constexpr std::string_view closing_brackets = ")]}";

struct Lookalike {
  std::string_view typeset;
  std::string_view plain;
};
/// What text pasted from a document has in the place of spaces and operators.
constexpr std::array lookalikes = {
    Lookalike{"\u00A0", " "}, Lookalike{"\u2009", " "}, Lookalike{"\u202F", " "}, Lookalike{"\u2212", "-"},
    Lookalike{"\u2013", "-"}, Lookalike{"\u00D7", "*"}, Lookalike{"\u00B7", "*"}, Lookalike{"\u22C5", "*"},
    Lookalike{"\u00F7", "/"}, Lookalike{"\u223C", "~"}};

const Lookalike* lookalike_at(std::string_view text) {
  if (text.empty() || static_cast<unsigned char>(text[0]) < 0x80) return nullptr;
  const auto* found =
      std::ranges::find_if(lookalikes, [&](const Lookalike& one) { return text.starts_with(one.typeset); });
  return found == lookalikes.end() ? nullptr : found;
}

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
bool is_among(char letter, std::string_view letters) {
  return letters.find(letter) != std::string_view::npos;
}

/// Letters of any alphabet count.
std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  for (; length < text.size() && !lookalike_at(text.substr(length)); ++length) {
    const auto byte = static_cast<unsigned char>(text[length]);
    const bool is_letter = ((byte | 0x20) >= 'a' && (byte | 0x20) <= 'z') || byte >= 0x80;
    if (!is_letter && byte != '_' && !is_digit(text[length])) break;
  }
  return length;
}

class Lexer {
 public:
  Lexer(const Source& source, Dialect dialect) : source_(source), text_(source.text), dialect_(dialect) {}

  std::vector<Token> run() {
    if (is_script()) read_indentation();
    while (at_ < text_.size()) read_token();
    if (!open_brackets_.empty()) {
      refuse(open_brackets_.back(), fmt::format("this '{}' is never closed", text_[open_brackets_.back()]));
    }
    if (is_script()) end_line();
    for (; indents_.size() > 1; indents_.pop_back()) add(Token::Kind::dedent, 0);
    add(Token::Kind::end, 0);
    return std::move(tokens_);
  }

 private:
  bool is_script() const { return dialect_ == Dialect::script; }
  std::string_view rest() const { return text_.substr(at_); }
  char peek(std::size_t ahead) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }

  [[noreturn]] void refuse(std::size_t offset, const std::string& problem) const {
    throw ScriptError(source_, offset, "syntax error: " + problem + ".");
  }

  void add(Token::Kind kind, std::size_t length, tools::Value value = {}) {
    tokens_.push_back({kind, at_, text_.substr(at_, length), std::move(value)});
    at_ += length;
  }

  void read_token() {
    const char letter = peek(0);
    if (letter == '\n' && is_script() && open_brackets_.empty()) {
      end_line();
      ++at_;
      read_indentation();
    } else if (is_among(letter, " \t\r\n")) {
      ++at_;
    } else if (rest().starts_with("\\\n")) {
      at_ += 2;
    } else if (letter == '#') {
      at_ = std::min(text_.find('\n', at_), text_.size());
    } else if (is_digit(letter) || (letter == '.' && is_digit(peek(1)))) {
      read_number();
    } else if (is_among(letter, "'\"`")) {
      read_quoted();
    } else if (const Lookalike* lookalike = lookalike_at(rest())) {
      if (lookalike->plain != " ") tokens_.push_back({Token::Kind::symbol, at_, lookalike->plain});
      at_ += lookalike->typeset.size();
    } else if (const std::size_t length = word_length(rest())) {
      read_word(rest().substr(0, length));
    } else {
      read_symbol();
    }
  }

  void end_line() {
    if (!tokens_.empty() && tokens_.back().kind != Token::Kind::newline) add(Token::Kind::newline, 0);
  }

  void read_indentation() {
    const std::string_view indent = rest().substr(0, rest().find_first_not_of(" \t"));
    at_ += indent.size();
    if (rest().empty() || is_among(peek(0), "#\r\n")) return;
    if (indent.size() > indents_.back().size() && indent.starts_with(indents_.back())) {
      indents_.push_back(indent);
      add(Token::Kind::indent, 0);
    }
    for (; indent.size() < indents_.back().size(); indents_.pop_back()) add(Token::Kind::dedent, 0);
    if (indent != indents_.back())
      refuse(at_, "the indentation matches no line above. Check spaces and tabs");
  }

  void read_word(std::string_view word) {
    if (word == "True" || word == "False") {
      add(Token::Kind::literal, word.size(), word == "True");
    } else if (word == "None") {
      add(Token::Kind::literal, word.size());
    } else {
      const bool reserved = is_script() && std::ranges::find(reserved_words, word) != reserved_words.end();
      add(reserved ? Token::Kind::symbol : Token::Kind::name, word.size());
    }
  }

  void read_number() {
    std::size_t length = 0;
    const auto skip_digits = [&] {
      while (is_digit(peek(length)) || (peek(length) == '_' && is_digit(peek(length + 1)))) ++length;
    };
    skip_digits();
    if (peek(length) == '.') ++length;
    skip_digits();
    const std::size_t marks = is_among(peek(length + 1), "+-") ? 2 : 1;
    if (is_among(peek(length), "eE") && is_digit(peek(length + marks))) length += marks;
    skip_digits();

    std::string digits(rest().substr(0, length));
    std::erase(digits, '_');
    const bool imaginary = peek(length) == 'j';
    length += imaginary ? 1 : 0;
    if (word_length(rest().substr(length)) > 0) {
      refuse(at_ + length, "a name follows a number directly. Write * for a product");
    }
    add(Token::Kind::literal, length, number_of(digits, imaginary));
  }

  tools::Value number_of(const std::string& digits, bool imaginary) const {
    const double real = std::strtod(digits.c_str(), nullptr);
    if (imaginary) return std::complex(0.0, real);
    if (!std::ranges::all_of(digits, is_digit)) return real;
    std::int64_t integer = 0;
    if (std::from_chars(digits.data(), digits.data() + digits.size(), integer).ec == std::errc())
      return integer;
    refuse(at_, "this integer does not fit in 64 bits. Give it a decimal point");
  }

  /// A string, or a name in backquotes.
  void read_quoted() {
    const char quote = peek(0);
    std::string content;
    std::size_t length = 1;
    for (; peek(length) != quote; ++length) {
      if (at_ + length >= text_.size() || peek(length) == '\n')
        refuse(at_, "this quote is not closed on its line");
      const std::size_t escape = "nt\\'\""sv.find(peek(length + 1));
      const bool escaped = quote != '`' && peek(length) == '\\' && escape != std::string_view::npos;
      content += escaped ? "\n\t\\'\""[escape] : peek(length);
      length += escaped ? 1 : 0;
    }
    if (quote != '`') return add(Token::Kind::literal, length + 1, std::move(content));
    tokens_.push_back({Token::Kind::name, at_, rest().substr(1, length - 1)});
    at_ += length + 1;
  }

  void read_symbol() {
    for (const std::string_view symbol : symbols) {
      if (rest().starts_with(symbol)) return add(Token::Kind::symbol, symbol.size());
    }
    const char letter = peek(0);
    if (!is_among(letter, single_symbols)) refuse(at_, "this character has no meaning here");
    if (is_among(letter, opening_brackets)) open_brackets_.push_back(at_);
    if (const std::size_t kind = closing_brackets.find(letter); kind != std::string_view::npos) {
      if (open_brackets_.empty() || text_[open_brackets_.back()] != opening_brackets[kind]) {
        refuse(at_, fmt::format("this '{}' matches no '{}'", letter, opening_brackets[kind]));
      }
      open_brackets_.pop_back();
    }
    add(Token::Kind::symbol, 1);
  }

  const Source& source_;
  std::string_view text_;
  Dialect dialect_;
  std::size_t at_ = 0;
  std::vector<Token> tokens_;
  std::vector<std::string_view> indents_ = {""};
  std::vector<std::size_t> open_brackets_;
};

}  // namespace

std::vector<Token> tokenize(const Source& source, Dialect dialect) { return Lexer(source, dialect).run(); }

int bracket_balance(std::string_view line) {
  int balance = 0;
  char quote = 0;
  for (std::size_t i = 0; i < line.size() && (quote != 0 || line[i] != '#'); ++i) {
    if (quote != 0) {
      if (line[i] == quote) quote = 0;
      if (line[i] == '\\' && quote != '`') ++i;
    } else if (is_among(line[i], "'\"`")) {
      quote = line[i];
    } else {
      balance +=
          (is_among(line[i], opening_brackets) ? 1 : 0) - (is_among(line[i], closing_brackets) ? 1 : 0);
    }
  }
  return balance;
}

std::string_view leading_word(std::string_view line) { return line.substr(0, word_length(line)); }

}  // namespace jacana::driver
