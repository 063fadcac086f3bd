#pragma once

#include <string>
#include <string_view>

namespace jacana {

/// In bytes, for the lines of a text file.
inline constexpr std::size_t longest_line = 16 << 20;

/// A whole file as UTF-8 with "\n" for line ends. It is UTF-8, unless a byte-order mark names another
/// encoding. Throws `ValueError` if it cannot be read or is not such a text.
std::string read_text_file(const std::string& path);

/// Replaces the file whole, or not at all.
void write_text_file(const std::string& path, std::string_view text);

}  // namespace jacana
