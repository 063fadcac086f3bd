#include "tools/driver/fit/fit.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <numeric>

#include "jacana/creation.hpp"
#include "jacana/reduction.hpp"
#include "tools/driver/fit/charts.hpp"
#include "tools/driver/fit/uncertainty.hpp"
#include "tools/driver/language/display.hpp"
#include "tools/driver/plot/svg.hpp"
#include "tools/driver/plot/terminal.hpp"

namespace jacana::driver {
namespace {

/// Reports every step if asked to, and otherwise one each second to a person who is watching.
auto progress_report(bool every_step) {
  using Clock = std::chrono::steady_clock;
  return [every_step, watched = isatty(STDERR_FILENO) == 1, last = Clock::now()](std::int64_t iterations,
                                                                                 double cost) mutable {
    if (!every_step && (!watched || Clock::now() - last < std::chrono::seconds(1))) return;
    last = Clock::now();
    print_problem(fmt::format("jacana: iteration {}, cost {:.11g}", iterations, cost));
  };
}

LeastSquaresResult solve(const FitRequest& request, const Model& model, const Parameters& parameters) {
  const Tensor x0 = asarray(parameters.start);
  model.check_finite(x0, request.path);
  LeastSquaresOptions options{.max_iterations = request.max_iterations,
                              .loss = request.loss,
                              .f_scale = request.f_scale,
                              .progress = progress_report(request.progress)};
  if (!request.bounds.empty()) options.bounds = {asarray(parameters.lower), asarray(parameters.upper)};
  return least_squares([&](const Tensor& x) { return model.residuals(x); }, x0, options);
}

void add_estimates(Fit& fit, const Parameters& parameters) {
  const std::vector<double> values = fit.result.x.to_vector<double>();
  const std::vector<double> errors = fit.result.standard_errors.to_vector<double>();
  for (std::size_t i = 0; i < values.size(); ++i) {
    fit.estimates.push_back({parameters.names[i], values[i], errors[i]});
    if (values[i] != parameters.lower[i] && values[i] != parameters.upper[i]) continue;
    fit.warnings.push_back(fmt::format("'{}' ended on its {} bound, which the errors and intervals ignore",
                                       parameters.names[i],
                                       values[i] == parameters.lower[i] ? "lower" : "upper"));
  }
}

/// Every parameter is in the model, so one that has no effect is where the model is flat, not at its best
/// value. That is unless a bound has switched its term off.
void check_effects(Fit& fit) {
  if (!fit.result.converged || fit.result.cost == 0 || !fit.warnings.empty()) return;
  const std::vector<bool> matters = any(fit.result.jacobian, {.axis = 0}).to_vector<bool>();
  const auto idle = std::find(matters.begin(), matters.end(), false);
  if (idle == matters.end()) return;
  fit.result.converged = false;
  fit.result.message = fmt::format("'{}' has no effect on the model at this value; try another start",
                                   fit.estimates[idle - matters.begin()].name);
}

double sum_of_squares(const Tensor& residuals) {
  const std::vector<double> values = residuals.to_vector<double>();
  return std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
}

std::string picture_of(const std::vector<Chart>& charts, const std::string& destination) {
  return destination == "-" ? terminal::draw(charts[0]) + "\n\n" + terminal::draw(charts[1])
                            : svg::draw(charts);
}

}  // namespace

Fit fit_model(const FitRequest& request) {
  if (request.plot && request.plot != "-") svg::check_path("--plot", *request.plot);
  // Nearer to 1, rounding would spoil Student's t.
  if (!(request.confidence > 0 && request.confidence <= 0.999999)) {
    throw ValueError(fmt::format("--confidence is {}, but must be between 0 and 0.999999, as 0.95 is.",
                                 request.confidence));
  }
  const ProgramPtr program = parse_model(make_source("--model", request.model));
  const CsvTable table(request.path, request.csv);
  const Parameters parameters = read_parameters(request, *program, table);
  const Model model(program, parameters.names, read_observations(request, *program, parameters, table));

  Fit fit{.result = solve(request, model, parameters),
          .confidence = request.confidence,
          .weighted = model.data().scales.has_value(),
          .rows = std::ssize(model.data().lines)};
  fit.rss = request.loss == "linear" ? 2 * fit.result.cost : sum_of_squares(model.residuals(fit.result.x));
  add_estimates(fit, parameters);
  check_effects(fit);
  assess_uncertainty(fit);
  if (request.plot) fit.picture = picture_of(fit_charts(model, fit.result.x), *request.plot);
  return fit;
}

}  // namespace jacana::driver
