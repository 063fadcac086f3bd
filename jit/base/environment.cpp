#include "jit/base/environment.hpp"

#include <fmt/core.h>

#include <charconv>
#include <cstdlib>

#include "jacana/error.hpp"

namespace jacana::base {

std::string_view environment(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? "" : text;
}

std::int64_t environment_number(const char* name, std::int64_t otherwise) {
  const std::string_view text = environment(name);
  if (text.empty()) return otherwise;
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc{} && end == text.end()) return number;
  throw ValueError(
      fmt::format("{}: '{}' is not a whole number. Write it in digits, or unset it.", name, text));
}

}  // namespace jacana::base
