#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace jacana::io {

/// Between two encodings, by iconv's names for them. Empty if the bytes are not valid in the first.
std::optional<std::string> converted(std::string_view bytes, const char* from, const char* to);

}  // namespace jacana::io
