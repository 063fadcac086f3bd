#pragma once

#include <string>
#include <vector>

#include "tools/driver/language/names.hpp"

namespace jacana::driver {

struct ExportRequest {
  /// Expressions, over the names that the script has defined.
  std::string function;
  std::vector<std::string> examples;
  std::vector<std::string> names;
  std::string output;
};

void run_export(const ExportRequest& request, Names& globals);

}  // namespace jacana::driver
