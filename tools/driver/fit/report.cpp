#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "tools/driver/fit/fit.hpp"

namespace jacana::driver {

std::string as_table(const Fit& fit) {
  const LeastSquaresResult& result = fit.result;
  const std::vector<double> values = result.x.to_vector<double>();
  const std::vector<double> errors = result.standard_errors.to_vector<double>();
  constexpr std::string_view heading = "parameter";
  const std::size_t width =
      std::max(heading.size(), std::ranges::max(fit.parameters, {}, &std::string::size).size());

  std::string text = fmt::format("{:<{}}  {:>18}  {:>14}\n", heading, width, "value", "standard error");
  for (std::size_t i = 0; i < values.size(); ++i) {
    text += fmt::format("{:<{}}  {:>18.11g}  {:>14.5g}\n", fit.parameters[i], width, values[i], errors[i]);
  }
  return text + fmt::format("\nresidual sum of squares {:.11g} over {} rows\n{} after {} iterations",
                            2 * result.cost, fit.rows, result.converged ? "converged" : "not converged",
                            result.iterations);
}

std::string as_json(const Fit& fit) {
  using Json = nlohmann::ordered_json;
  const auto by_name = [&](const Tensor& tensor) {
    const std::vector<double> values = tensor.to_vector<double>();
    Json object;
    for (std::size_t i = 0; i < values.size(); ++i) object[fit.parameters[i]] = values[i];
    return object;
  };
  Json json;
  json["parameters"] = by_name(fit.result.x);
  json["stderr"] = by_name(fit.result.standard_errors);
  json["rss"] = 2 * fit.result.cost;
  json["iterations"] = fit.result.iterations;
  json["converged"] = fit.result.converged;
  json["message"] = fit.result.message;
  json["rows"] = fit.rows;
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace jacana::driver
