#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace jacana::io {

/// Stands for bytes that could not be decoded.
inline constexpr std::string_view replacement = "\uFFFD";

struct Text {
  std::string text;
  bool has_replacements = false;
};

/// Between two encodings, by iconv's names for them. Empty if the bytes are not valid in the first.
std::optional<std::string> converted(std::string_view bytes, const char* from, const char* to);

/// A whole file as UTF-8 with "\n" for line ends, from `encoding` or the one that a byte-order mark names.
Text read_text(const std::string& path, const std::optional<std::string>& encoding);

}  // namespace jacana::io
