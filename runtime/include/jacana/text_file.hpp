#pragma once

#include <string>
#include <string_view>

namespace jacana {

/// In bytes, for the lines of a text file.
inline constexpr std::size_t longest_line = 16 << 20;

/// A whole file as UTF-8 with "\n" for line ends. It may be UTF-8, UTF-16 with a byte-order mark, or
/// Windows-1252. Throws `ValueError` if it cannot be read or is not text.
std::string read_text_file(const std::string& path);

/// Replaces the file whole, or not at all.
void write_text_file(const std::string& path, std::string_view text);

}  // namespace jacana
