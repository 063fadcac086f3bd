#pragma once

#include "tools/driver/fit/fit.hpp"
#include "tools/driver/language/syntax.hpp"

namespace jacana::driver {

struct Parameters {
  std::vector<std::string> names;
  std::vector<double> start;
  std::vector<double> lower;
  std::vector<double> upper;
  std::vector<std::pair<std::string, double>> held;  ///< These are not among the names.
};

/// From --start, --fix and --bounds. Each must be in the model, and none may have the very name of a column.
Parameters read_parameters(const FitRequest& request, const Program& model, const CsvTable& table);

/// Those that are fitted, and those that are held.
std::vector<std::string> all_names(const Parameters& parameters);

}  // namespace jacana::driver
