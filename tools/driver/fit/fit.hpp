#pragma once

#include "jacana/csv.hpp"
#include "jacana/least_squares.hpp"

namespace jacana::driver {

struct FitRequest {
  std::string path;
  std::string model;   ///< "y ~ b1*(1-exp(-b2*x))"
  std::string start;   ///< "b1=500,b2=1e-4"
  std::string bounds;  ///< "b1=0:1000,b2=0:"
  std::optional<std::string> weights;
  std::optional<std::string> sigma;
  std::string loss = "linear";
  double f_scale = 1;
  double confidence = 0.95;
  std::optional<std::string> plot;  ///< An SVG file, or "-" for the terminal.
  bool progress = false;
  CsvOptions csv;
  std::optional<std::int64_t> max_iterations;
};

struct Estimate {
  std::string name;
  double value = 0;
  double standard_error = 0;
  double margin = 0;  ///< Half the width of the confidence interval.
};

struct Fit {
  std::vector<Estimate> estimates;
  LeastSquaresResult result;
  double confidence = 0;
  double rss = 0;  ///< With the weights, but without the loss.
  bool weighted = false;
  std::int64_t rows = 0;
  std::int64_t freedom = 0;
  std::vector<std::string> warnings;
  std::string picture;  ///< What the request's `plot` is to hold.
};

/// Tells on the standard error which rows it leaves out, and how a long fit is going.
Fit fit_model(const FitRequest& request);

std::string as_table(const Fit& fit);
/// A number that is not finite becomes null.
std::string as_json(const Fit& fit);

}  // namespace jacana::driver
