#pragma once

#include "tools/driver/fit/parameters.hpp"
#include "tools/driver/language/names.hpp"

namespace jacana::driver {

/// The rows that take part in a fit.
struct Observations {
  Names columns;                              ///< By the names that the model calls them.
  std::map<std::string, std::string> titles;  ///< From those names to the file's.
  std::vector<std::size_t> lines;
  std::optional<Tensor> scales;  ///< What each residual is multiplied by.
};

/// Leaves out the rows with an empty cell or no weight, and says so on the standard error.
Observations read_observations(const FitRequest& request, const Program& model, const Parameters& parameters,
                               const CsvTable& table);

/// The value of an expression, as float64 with one number for each row.
Tensor for_each_row(const ProgramPtr& program, const Node& expression, Names names, std::int64_t rows);

}  // namespace jacana::driver
