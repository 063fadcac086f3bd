#pragma once

#include <map>

#include "tools/table/value.hpp"

namespace jacana::driver {

using Names = std::map<std::string, tools::Value, std::less<>>;

/// The table's names, with a record for each namespace, and the language's own such as `print`.
const Names& builtin_names();

/// Ends an error about an unknown name: " Did you mean 'x'?", or nothing.
std::string suggestion(std::string_view name, const std::vector<std::string>& known);

/// Thrown by `exit`. It is no `Error`, so nothing reports it.
struct Exit : std::exception {
  explicit Exit(int status) : status(status) {}

  int status;
};

}  // namespace jacana::driver
