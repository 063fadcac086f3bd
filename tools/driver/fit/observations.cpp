#include "tools/driver/fit/observations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jacana/creation.hpp"
#include "tools/driver/language/display.hpp"

namespace jacana::driver {
namespace {

/// Gathers columns on the host, where rows are cheap to drop.
class Gatherer {
 public:
  Gatherer(const CsvTable& table, std::string path, Titles titles)
      : path_(std::move(path)), lines_(table.lines()), titles_(std::move(titles)) {
    for (const auto& [name, title] : titles_) {
      const std::vector<double>& values = columns_[name] = table.column(title).to_vector<double>();
      if (std::ranges::all_of(values, [](double value) { return std::isnan(value); }))
        throw ValueError(fmt::format("fit: the column '{}' of '{}' is empty.", title, path_));
    }
  }

  void drop_incomplete_rows() {
    drop_rows("an empty cell", [&](std::size_t row) {
      return std::ranges::any_of(columns_,
                                 [&](const auto& column) { return std::isnan(column.second[row]); });
    });
  }

  void weigh(const ProgramPtr& program, bool as_deviations) {
    scales_ = for_each_row(program, program->root, result().columns, std::ssize(lines_)).to_vector<double>();
    for (std::size_t row = 0; row < lines_.size(); ++row) {
      const double given = scales_[row];
      scales_[row] = as_deviations ? 1 / given : std::sqrt(given);
      if (given >= 0 && std::isfinite(scales_[row])) continue;
      throw ValueError(fmt::format("fit: {} is {} at line {} of '{}', but must be {}. Correct that line.",
                                   program->source->name, represent(given), lines_[row], path_,
                                   as_deviations ? "positive" : "finite and not negative"));
    }
    drop_rows("a weight of 0", [&](std::size_t row) { return scales_[row] == 0; });
  }

  Observations result() const {
    Observations observations{.titles = titles_, .lines = lines_};
    for (const auto& [name, values] : columns_) observations.columns[name] = asarray(values);
    if (!scales_.empty()) observations.scales = asarray(scales_);
    return observations;
  }

 private:
  void drop_rows(std::string_view reason, const std::function<bool(std::size_t)>& is_unusable) {
    std::vector<std::size_t> kept;
    std::size_t first_line = 0;
    for (std::size_t row = 0; row < lines_.size(); ++row) {
      if (!is_unusable(row)) {
        kept.push_back(row);
      } else if (first_line == 0) {
        first_line = lines_[row];
      }
    }
    if (first_line == 0) return;
    print_problem(fmt::format("jacana: {} of {} rows were left out for {}, the first at line {}.",
                              lines_.size() - kept.size(), lines_.size(), reason, first_line));
    const auto shorten = [&](auto& values) {
      for (std::size_t row = 0; row < kept.size(); ++row) values[row] = values[kept[row]];
      values.resize(kept.size());
    };
    shorten(lines_);
    for (auto& column : columns_) shorten(column.second);
    if (!scales_.empty()) shorten(scales_);
  }

  std::string path_;
  std::vector<std::size_t> lines_;
  Titles titles_;
  std::map<std::string, std::vector<double>> columns_;
  std::vector<double> scales_;
};

}  // namespace

Observations read_observations(const FitRequest& request, const Titles& titles, const ProgramPtr& weighting,
                               const CsvTable& table) {
  Gatherer gatherer(table, request.path, titles);
  gatherer.drop_incomplete_rows();
  if (weighting) gatherer.weigh(weighting, request.sigma.has_value());
  return gatherer.result();
}

}  // namespace jacana::driver
