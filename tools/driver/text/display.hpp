#pragma once

#include "tools/table/value.hpp"

namespace jacana::driver {

/// As a list shows it. Strings are in quotes.
std::string represent(const tools::Value& value);
/// As `print` shows it. A string is itself.
std::string display(const tools::Value& value);
/// The same for a value that a statement leaves. A large tensor or a long list is cut short, with its size.
std::string summary(const tools::Value& value);

/// Writes to the standard output, and throws if that fails.
void print_line(std::string_view text);
/// Writes to the standard error.
void print_problem(std::string_view text);

}  // namespace jacana::driver
