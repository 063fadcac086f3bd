#pragma once

#include "jacana/csv.hpp"
#include "jacana/least_squares.hpp"

namespace jacana::driver {

struct FitRequest {
  std::string path;
  std::string model;  ///< "y ~ b1*(1-exp(-b2*x))"
  std::string start;  ///< "b1=500,b2=1e-4"
  CsvOptions csv;
  std::optional<std::int64_t> max_iterations;
};

struct Fit {
  std::vector<std::string> parameters;
  LeastSquaresResult result;
  std::int64_t rows = 0;
  std::int64_t skipped_rows = 0;  ///< They have an empty cell in a column that the model uses.
};

Fit fit_model(const FitRequest& request);

std::string as_table(const Fit& fit);
/// A number that is not finite becomes null.
std::string as_json(const Fit& fit);

}  // namespace jacana::driver
