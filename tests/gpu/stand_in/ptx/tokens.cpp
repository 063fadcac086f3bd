#include "tests/gpu/stand_in/ptx/tokens.hpp"

#include <algorithm>
#include <cctype>
#include <charconv>

#include "tests/gpu/stand_in/ptx/kernel.hpp"

namespace jacana::test_gpu {
namespace {

bool in_word(unsigned char c) { return std::isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.'; }

size_t token_length(std::string_view rest) {
  if (rest.starts_with("//")) return rest.find('\n');
  if (rest.starts_with('"')) return std::max<size_t>(rest.find('"', 1) + 1, 1);
  size_t length = 0;
  while (length < rest.size()) {
    if (in_word(rest[length])) {
      ++length;
    } else if (rest.substr(length).starts_with("::")) {
      length += 2;
    } else {
      break;
    }
  }
  return std::max<size_t>(length, 1);
}

}  // namespace

std::string quote_line(std::string_view text, size_t position) {
  const std::string_view before = text.substr(0, position);
  const size_t start = std::min(position, text.find_first_not_of(" \t", before.rfind('\n') + 1));
  return fmt::format("line {}: {}", std::count(before.begin(), before.end(), '\n') + 1,
                     text.substr(start, text.find('\n', start) - start));
}

Tokens::Tokens(std::string_view text) : text_(text) {
  while (!text.empty()) {
    const std::string_view token = text.substr(0, token_length(text));
    text.remove_prefix(token.size());
    if (std::isspace(static_cast<unsigned char>(token[0])) || token == "," || token.starts_with("//"))
      continue;
    tokens_.push_back(token);
  }
  tokens_.push_back(text);
}

std::string_view Tokens::next() {
  if (peek().empty()) refuse("the text ends early");
  return tokens_[cursor++];
}

bool Tokens::accept(std::string_view token) {
  if (peek() != token) return false;
  ++cursor;
  return true;
}

void Tokens::expect(std::string_view token) {
  if (next() != token) refuse("expected", token);
}

void Tokens::skip_past(std::string_view token) {
  while (!accept(token)) next();
}

bool Tokens::at_number() const { return peek().find_first_of("-0123456789") == 0; }

uint64_t Tokens::number() {
  const bool negative = accept("-");
  std::string_view digits = next();
  if (digits.ends_with('U')) digits.remove_suffix(1);
  int base = digits.starts_with('0') ? 8 : 10;
  if (base == 8 && digits.find_first_of("xXfFdD") == 1) {
    base = 16;
    digits.remove_prefix(2);
  }
  uint64_t value = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), value, base);
  if (error != std::errc{} || end != digits.data() + digits.size()) refuse("unknown number", digits);
  return negative ? -value : value;
}

uint32_t Tokens::position() const { return cursor == 0 ? 0 : tokens_[cursor - 1].data() - text_.data(); }

void Tokens::refuse(std::string_view problem, std::string_view subject) const {
  fail(CUDA_ERROR_INVALID_PTX, "{}{}{} at {}", problem, subject.empty() ? "" : " ", subject,
       quote_line(text_, position()));
}

}  // namespace jacana::test_gpu
