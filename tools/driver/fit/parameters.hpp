#pragma once

#include "tools/driver/fit/fit.hpp"
#include "tools/driver/language/syntax.hpp"

namespace jacana::driver {

struct Parameters {
  std::vector<std::string> names;
  std::vector<double> start;
  std::vector<double> lower;
  std::vector<double> upper;
};

/// From --start and --bounds. Each must be in the model, and none may have the very name of a column.
Parameters read_parameters(const FitRequest& request, const Program& model, const CsvTable& table);

/// The names that stand for values. Functions and namespaces are left out, so a column may be called "max".
std::vector<const Node*> value_names(const Node& root);

}  // namespace jacana::driver
