#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/driver/fit/fit.hpp"

namespace jacana::driver {
namespace {

/// With digits enough to show three of the margin's.
std::string interval_of(const Estimate& estimate) {
  if (!std::isfinite(estimate.margin)) return "not determined";
  const double spare = std::log10(1 + (std::abs(estimate.value) / estimate.margin));
  const int digits = 3 + static_cast<int>(std::ceil(std::fmin(spare, 14)));
  return fmt::format("{0:.{2}g} to {1:.{2}g}", estimate.value - estimate.margin,
                     estimate.value + estimate.margin, digits);
}

}  // namespace

std::string as_table(const Fit& fit) {
  constexpr std::string_view heading = "parameter";
  std::size_t width = heading.size();
  for (const Estimate& estimate : fit.estimates) width = std::max(width, estimate.name.size());

  std::string text = fmt::format("{:<{}}  {:>18}  {:>14}   {:g}% confidence interval\n", heading, width,
                                 "value", "standard error", 100 * fit.confidence);
  for (const Estimate& estimate : fit.estimates) {
    text += fmt::format("{:<{}}  {:>18.11g}  {:>14.5g}   {}\n", estimate.name, width, estimate.value,
                        estimate.standard_error, interval_of(estimate));
  }
  const char* kind = fit.weighted ? "weighted residual" : "residual";
  text += fmt::format("\n{} sum of squares {:.11g} over {} rows\n", kind, fit.rss, fit.rows);
  if (fit.freedom > 0) {
    text += fmt::format("{} standard deviation {:.5g} on {} degrees of freedom\n", kind,
                        std::sqrt(fit.rss / static_cast<double>(fit.freedom)), fit.freedom);
  }
  return text + fmt::format("{} after {} iterations", fit.result.converged ? "converged" : "not converged",
                            fit.result.iterations);
}

std::string as_json(const Fit& fit) {
  nlohmann::ordered_json json;
  for (const auto& [name, value, standard_error, margin] : fit.estimates) {
    json["parameters"][name] = value;
    json["stderr"][name] = standard_error;
    json["intervals"][name] = {value - margin, value + margin};
  }
  json["confidence"] = fit.confidence;
  json["rss"] = fit.rss;
  json["cost"] = fit.result.cost;
  json["iterations"] = fit.result.iterations;
  json["converged"] = fit.result.converged;
  json["message"] = fit.result.message;
  json["warnings"] = fit.warnings;
  json["rows"] = fit.rows;
  json["degrees_of_freedom"] = fit.freedom;
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace jacana::driver
