#pragma once

#include "tools/driver/fit/columns.hpp"
#include "tools/driver/fit/parameters.hpp"

namespace jacana::driver {

/// The rows that take part in a fit.
struct Observations {
  Names columns;  ///< By the names that the model calls them.
  Titles titles;
  std::vector<std::size_t> lines;
  std::optional<Tensor> scales;  ///< What each residual is multiplied by.
};

/// Leaves out the rows with an empty cell or no weight, and says so on the standard error. `weighting` is the
/// formula of --sigma or --weights, or null.
Observations read_observations(const FitRequest& request, const Titles& titles, const ProgramPtr& weighting,
                               const CsvTable& table);

}  // namespace jacana::driver
