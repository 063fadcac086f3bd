#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tools/driver/fit/fit.hpp"
#include "tools/driver/text/source.hpp"

namespace jacana::driver {
namespace {

/// Enough digits of the value to show three digits of its margin.
int digits_of(const Estimate& estimate) {
  const double spare = std::log10(1 + (std::abs(estimate.value) / estimate.margin));
  return std::isfinite(estimate.margin) ? 3 + static_cast<int>(std::ceil(std::fmin(spare, 14))) : 0;
}

std::string interval_of(const Estimate& estimate) {
  if (!std::isfinite(estimate.margin)) return "not determined";
  return fmt::format("{0:.{2}g} to {1:.{2}g}", estimate.value - estimate.margin,
                     estimate.value + estimate.margin, digits_of(estimate));
}

/// With no fewer digits than its interval, or rounding could put it outside.
std::string value_of(const Estimate& estimate) {
  return fmt::format("{:.{}g}", estimate.value, std::max(11, digits_of(estimate)));
}

std::string table_of(const Fit& fit) {
  constexpr std::string_view heading = "parameter";
  std::size_t width = heading.size();
  std::size_t value_width = 18;
  for (const Estimate& estimate : fit.estimates) {
    width = std::max(width, estimate.name.size());
    value_width = std::max(value_width, value_of(estimate).size());
  }
  for (const auto& [name, value] : fit.held) width = std::max(width, name.size());

  std::string text = fmt::format("{:<{}}  {:>{}}  {:>14}   {:g}% confidence interval\n", heading, width,
                                 "value", value_width, "standard error", 100 * fit.confidence);
  for (const Estimate& estimate : fit.estimates) {
    text += fmt::format("{:<{}}  {:>{}}  {:>14.5g}   {}\n", estimate.name, width, value_of(estimate),
                        value_width, estimate.standard_error, interval_of(estimate));
  }
  for (const auto& [name, value] : fit.held)
    text += fmt::format("{:<{}}  {:>{}}  {:>14}\n", name, width, value, value_width, "held");
  const char* kind = fit.weighted ? "weighted residual" : "residual";
  text += fmt::format("\n{} sum of squares {:.11g} over {} rows\n", kind, fit.rss, fit.rows);
  if (fit.absolute_sigma) {
    text += fmt::format("chi-squared {:.5g} on {} degrees of freedom", fit.rss, fit.freedom);
    text += fit.freedom > 0
                ? fmt::format(", or {:.5g} for each\n", fit.rss / static_cast<double>(fit.freedom))
                : "\n";
  } else if (fit.freedom > 0) {
    text += fmt::format("{} standard deviation {:.5g} on {} degrees of freedom\n", kind,
                        std::sqrt(fit.rss / static_cast<double>(fit.freedom)), fit.freedom);
  }
  return text + fmt::format("{} after {} iterations", fit.result.converged ? "converged" : "not converged",
                            fit.result.iterations);
}

nlohmann::ordered_json object_of(const Fit& fit) {
  nlohmann::ordered_json json;
  for (const auto& [column, label] : fit.group) json["group"][column] = label;
  if (fit.failure) {
    json["converged"] = false;
    json["message"] = *fit.failure;
    return json;
  }
  for (const auto& [name, value, standard_error, margin] : fit.estimates) {
    json["parameters"][name] = value;
    json["stderr"][name] = standard_error;
    json["intervals"][name] = {value - margin, value + margin};
  }
  for (const auto& [name, value] : fit.held) json["fixed"][name] = value;
  json["confidence"] = fit.confidence;
  json["rss"] = fit.rss;
  if (fit.absolute_sigma) json["chi_squared"] = fit.rss;
  json["cost"] = fit.result.cost;
  json["iterations"] = fit.result.iterations;
  json["converged"] = fit.result.converged;
  json["message"] = fit.result.message;
  json["warnings"] = fit.warnings;
  json["rows"] = fit.rows;
  json["degrees_of_freedom"] = fit.freedom;
  return json;
}

}  // namespace

std::string name_of_group(const Fit& fit) {
  std::string name;
  for (const auto& [column, label] : fit.group)
    name += fmt::format("{}{} = {}", name.empty() ? "" : ", ", column, label);
  return printable(name);
}

std::string as_table(const Fits& fits) {
  std::string text;
  for (const Fit& fit : fits.groups) {
    if (!text.empty()) text += "\n\n";
    if (!fit.group.empty()) text += name_of_group(fit) + "\n";
    text += fit.failure ? "not fitted" : table_of(fit);
  }
  return text;
}

std::string as_json(const Fits& fits) {
  nlohmann::ordered_json json;
  for (const Fit& fit : fits.groups)
    (fit.group.empty() ? json : json["groups"].emplace_back()) = object_of(fit);
  return json.dump(2, ' ', false, nlohmann::ordered_json::error_handler_t::replace);
}

}  // namespace jacana::driver
