#pragma once

#include <cstdint>
#include <string>
#include <string_view>

/// The types and the small functions that printed code uses. They are all that differs between the languages'
/// expressions.
namespace jacana::source {

enum class Language : std::uint8_t { cuda, c99 };

/// The definitions that this code needs before it.
std::string prelude_for(std::string_view code, Language language);

/// Whether a prelude may define it.
bool is_in_prelude(std::string_view name);

}  // namespace jacana::source
