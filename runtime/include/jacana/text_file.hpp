#pragma once

#include <string>

namespace jacana {

/// A whole file as UTF-8 with "\n" for line ends. It may be UTF-8, UTF-16 with a byte-order mark, or
/// Windows-1252. Throws `ValueError` if it cannot be read or is not text.
std::string read_text_file(const std::string& path);

}  // namespace jacana
