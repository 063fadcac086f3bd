#include "tools/driver/fit/observations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jacana/creation.hpp"
#include "tools/driver/fit/selection.hpp"
#include "tools/driver/text/display.hpp"

namespace jacana::driver {
namespace {

/// The flagged rows are dropped on the host, which needs no kernel.
void drop_rows(Observations& data, const std::vector<bool>& unusable, std::string_view reason) {
  if (!report_left_out(unusable, data.lines, reason)) return;
  const auto usable = [&](auto values) {
    std::size_t kept = 0;
    for (std::size_t row = 0; row < values.size(); ++row) {
      if (!unusable[row]) values[kept++] = values[row];
    }
    values.resize(kept);
    return values;
  };
  data.lines = usable(data.lines);
  for (auto& [name, column] : data.columns)
    column = asarray(usable(column.get<Tensor>()->to_vector<double>()));
  if (data.scales) data.scales = asarray(usable(data.scales->to_vector<double>()));
}

void weigh(Observations& data, const ProgramPtr& program, const FitRequest& request) {
  std::vector<double> scales =
      for_each_row(program, program->root, data.columns, std::ssize(data.lines)).to_vector<double>();
  std::vector<bool> weightless(scales.size());
  for (std::size_t row = 0; row < scales.size(); ++row) {
    const double given = scales[row];
    scales[row] = request.sigma ? 1 / given : std::sqrt(given);
    weightless[row] = scales[row] == 0;
    if (given >= 0 && std::isfinite(scales[row])) continue;
    throw ValueError(fmt::format("fit: {} is {} at line {} of '{}', but must be {}. Correct that line.",
                                 program->source->name, represent(given), data.lines[row], request.path,
                                 request.sigma ? "positive" : "finite and not negative"));
  }
  data.scales = asarray(scales);
  drop_rows(data, weightless, "a weight of 0");
}

}  // namespace

Observations read_observations(const FitRequest& request, const Titles& titles, const ProgramPtr& weighting,
                               const CsvTable& table) {
  Observations data{.titles = titles, .lines = table.lines()};
  std::vector<bool> incomplete(data.lines.size());
  for (const auto& [name, title] : titles) {
    const Tensor column = table.column(title);
    const std::vector<double> values = column.to_vector<double>();
    if (std::ranges::all_of(values, [](double value) { return std::isnan(value); }))
      throw ValueError(fmt::format("fit: the column '{}' of '{}' is empty.", title, request.path));
    for (std::size_t row = 0; row < values.size(); ++row)
      incomplete[row] = incomplete[row] || std::isnan(values[row]);
    data.columns[name] = column;
  }
  drop_rows(data, incomplete, "an empty cell");
  if (weighting) weigh(data, weighting, request);
  return data;
}

}  // namespace jacana::driver
