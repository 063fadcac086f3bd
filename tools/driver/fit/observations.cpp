#include "tools/driver/fit/observations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "tools/driver/language/display.hpp"
#include "tools/driver/language/evaluator.hpp"

namespace jacana::driver {
namespace {

/// Gathers columns on the host, where rows are cheap to drop.
class Gatherer {
 public:
  Gatherer(const CsvTable& table, std::string path)
      : table_(table), path_(std::move(path)), lines_(table.lines()) {}

  void add_columns(const Program& program, const std::vector<std::string>& parameters) {
    for (const Node* use : value_names(program.root)) {
      const std::string& name = use->text;
      if (std::ranges::count(parameters, name) > 0 || titles_.contains(name)) continue;
      if (is_constant(name)) {
        constants_.insert(name);
        continue;
      }
      const std::optional<std::string> title = table_.find(name);
      if (!title) refuse_name(program, *use, !parameters.empty());
      if (*title != name)
        print_problem(fmt::format("jacana: '{}' is the column '{}'.", name, printable(*title)));
      titles_[name] = *title;
      const std::vector<double>& values = columns_[name] = table_.column(*title).to_vector<double>();
      if (std::ranges::all_of(values, [](double value) { return std::isnan(value); }))
        throw ValueError(fmt::format("fit: the column '{}' of '{}' is empty.", *title, path_));
    }
    if (columns_.empty()) throw ValueError("fit: the model uses no column of the file.");
  }

  /// Any other name would have found its column, as `e` finds "E (V)".
  void point_out_constants() const {
    for (const std::string& name : constants_) {
      const std::optional<std::string> title = only_match(name);
      if (!title || std::ranges::any_of(titles_, [&](const auto& used) { return used.second == *title; }))
        continue;
      print_problem(
          fmt::format("jacana: '{}' is the constant. For the column, write `{}`.", name, printable(*title)));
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
  /// Only a column of its very name hides one.
  bool is_constant(const std::string& name) const {
    const auto builtin = builtin_names().find(name);
    return builtin != builtin_names().end() && !builtin->second.object() && !builtin->second.open() &&
           std::ranges::count(table_.names(), name) == 0;
  }

  std::optional<std::string> only_match(const std::string& name) const {
    try {
      return table_.find(name);
    } catch (const ValueError&) {
      return std::nullopt;
    }
  }

  [[noreturn]] void refuse_name(const Program& program, const Node& use, bool may_be_parameter) const {
    const tools::Values listed(table_.names().begin(), table_.names().end());
    throw ScriptError(
        *program.source, use.offset,
        fmt::format("'{}' is {}.{} The columns are {}; write a name with spaces or signs as `a name`. The "
                    "rows under these names start at line {}.",
                    use.text,
                    may_be_parameter ? "neither a column nor a parameter in --start" : "not a column",
                    suggestion(use.text, table_.names()), represent(list_of(listed)),
                    lines_.empty() ? 0 : lines_.front()));
  }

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

  const CsvTable& table_;
  std::string path_;
  std::vector<std::size_t> lines_;
  std::map<std::string, std::string> titles_;
  std::set<std::string> constants_;
  std::map<std::string, std::vector<double>> columns_;
  std::vector<double> scales_;
};

ProgramPtr weighting_of(const FitRequest& request) {
  if (request.sigma) return parse_expression(make_source("--sigma", *request.sigma));
  return request.weights ? parse_expression(make_source("--weights", *request.weights)) : nullptr;
}

}  // namespace

Observations read_observations(const FitRequest& request, const Program& model, const Parameters& parameters,
                               const CsvTable& table) {
  const ProgramPtr weighting = weighting_of(request);
  Gatherer gatherer(table, request.path);
  gatherer.add_columns(model, parameters.names);
  if (weighting) gatherer.add_columns(*weighting, {});
  gatherer.point_out_constants();
  gatherer.drop_incomplete_rows();
  if (weighting) gatherer.weigh(weighting, request.sigma.has_value());
  Observations observations = gatherer.result();
  if (observations.lines.size() >= parameters.names.size()) return observations;
  throw ValueError(fmt::format("fit: '{}' has {} complete rows, which cannot determine {} parameters.",
                               request.path, observations.lines.size(), parameters.names.size()));
}

Tensor for_each_row(const ProgramPtr& program, const Node& expression, Names names, std::int64_t rows) {
  const std::optional<Tensor> value = Evaluator(program, names).evaluate(expression).to_tensor();
  if (!value || is_complex(value->dtype()) || (value->ndim() > 0 && value->shape() != Shape{rows}))
    throw ScriptError(*program->source, expression.offset, "this must give one real number for each row.");
  return broadcast_to(astype(*value, float64), {rows});
}

}  // namespace jacana::driver
