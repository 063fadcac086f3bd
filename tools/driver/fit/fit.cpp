#include "tools/driver/fit/fit.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/reduction.hpp"
#include "tools/driver/language/display.hpp"
#include "tools/driver/language/evaluator.hpp"
#include "tools/table/argument.hpp"

namespace jacana::driver {
namespace {

bool contains(const std::vector<std::string>& names, const std::string& name) {
  return std::ranges::find(names, name) != names.end();
}

/// The names that stand for values. Functions and namespaces are left out, so a column may be called "max".
void collect_values(const Node& node, std::vector<const Node*>& names) {
  if (node.kind == Node::Kind::name) names.push_back(&node);
  for (const Node& child : node.children) {
    const bool leads = &child == node.children.data() &&
                       (node.kind == Node::Kind::call || node.kind == Node::Kind::attribute);
    if (!leads || child.kind != Node::Kind::name || !builtin_names().contains(child.text))
      collect_values(child, names);
  }
}

struct Start {
  std::vector<std::string> names;
  std::vector<double> values;
};

Start read_start(const std::string& text, const std::vector<const Node*>& used, const CsvTable& table) {
  const ProgramPtr program = parse_settings(make_source("--start", text));
  Start start;
  Names none;
  for (const Node& setting : program->root.children) {
    const auto refuse = [&](std::string_view problem) {
      throw ScriptError(*program->source, setting.offset, fmt::format("'{}' {}.", setting.text, problem));
    };
    if (contains(start.names, setting.text)) refuse("is given twice");
    if (contains(table.names(), setting.text)) refuse("is a column of the file too. Rename the parameter");
    if (std::ranges::find(used, setting.text, &Node::text) == used.end())
      refuse("is not in the model. Remove it");
    const Value value = Evaluator(program, none).evaluate(setting.children[0]);
    start.names.push_back(setting.text);
    start.values.push_back(tools::read_as<double>(value, "--start", setting.text));
    if (!std::isfinite(start.values.back())) refuse("must start at a finite number");
  }
  return start;
}

std::vector<std::string> columns_of(const Program& model, const std::vector<const Node*>& used,
                                    const Start& start, const CsvTable& table) {
  std::vector<std::string> columns;
  for (const Node* use : used) {
    const std::string& name = use->text;
    if (contains(start.names, name) || contains(columns, name)) continue;
    if (contains(table.names(), name)) {
      columns.push_back(name);
      continue;
    }
    const auto builtin = builtin_names().find(name);
    if (builtin != builtin_names().end() && !builtin->second.object()) continue;
    const tools::Values listed(table.names().begin(), table.names().end());
    throw ScriptError(
        *model.source, use->offset,
        fmt::format("'{}' is neither a column nor a parameter in --start.{} The columns are {}; write a "
                    "name with spaces or signs as `a name`.",
                    name, suggestion(name, table.names()), represent(list_of(listed))));
  }
  if (columns.empty()) throw ValueError("fit: the model uses no column of the file.");
  return columns;
}

/// The rows in which every column has a value.
struct Observations {
  Names columns;
  std::vector<std::size_t> lines;
};

Observations complete_rows(const CsvTable& table, const std::vector<std::string>& names) {
  std::vector<std::vector<double>> columns;
  columns.reserve(names.size());
  for (const std::string& name : names) columns.push_back(table.column(name).to_vector<double>());
  Observations observations;
  for (std::size_t row = 0; row < table.lines().size(); ++row) {
    if (std::ranges::any_of(columns, [&](const auto& column) { return std::isnan(column[row]); })) continue;
    for (std::vector<double>& column : columns) column[observations.lines.size()] = column[row];
    observations.lines.push_back(table.lines()[row]);
  }
  const Shape shape = {std::ssize(observations.lines)};
  for (std::size_t i = 0; i < names.size(); ++i)
    observations.columns[names[i]] = copy_from(columns[i].data(), shape, float64);
  return observations;
}

/// The two sides of a model, as functions of the parameters.
class Model {
 public:
  Model(ProgramPtr program, std::vector<std::string> parameters, Observations data)
      : program_(std::move(program)), parameters_(std::move(parameters)), data_(std::move(data)) {}

  Tensor residuals(const Tensor& x) const {
    const Tensor observed = side(0, x);
    return side(1, x) - observed;
  }

  /// Names the first line of the file at which a side has no finite value.
  void check_finite(const Tensor& x, const std::string& path) const {
    for (const std::size_t which : {0, 1}) {
      const std::vector<double> values = side(which, x).to_vector<double>();
      const auto bad = std::ranges::find_if(values, [](double value) { return !std::isfinite(value); });
      if (bad == values.end()) continue;
      throw ValueError(
          fmt::format("fit: the {} side of the model is {} at line {} of '{}'. Correct that line{}.",
                      which == 0 ? "left" : "right", represent(*bad), data_.lines[bad - values.begin()], path,
                      which == 0 ? " or the model" : ", or choose another start"));
    }
  }

 private:
  Tensor side(std::size_t which, const Tensor& x) const {
    Names names = data_.columns;
    for (std::int64_t i = 0; i < std::ssize(parameters_); ++i) names[parameters_[i]] = x[i];
    const Node& node = program_->root.children[which];
    const std::optional<Tensor> value = Evaluator(program_, names).evaluate(node).to_tensor();
    const Shape rows = {std::ssize(data_.lines)};
    if (!value || is_complex(value->dtype()) || (value->ndim() > 0 && value->shape() != rows)) {
      throw ScriptError(*program_->source, node.offset,
                        "each side of a model must give one real number for each row.");
    }
    return broadcast_to(astype(*value, float64), rows);
  }

  ProgramPtr program_;
  std::vector<std::string> parameters_;
  Observations data_;
};

/// Every parameter is in the model, so one that has no effect is where the model is flat, not at its best
/// value.
void check_effects(Fit& fit) {
  if (!fit.result.converged || fit.result.cost == 0) return;
  const std::vector<bool> matters = any(fit.result.jacobian, {.axis = 0}).to_vector<bool>();
  const auto idle = std::find(matters.begin(), matters.end(), false);
  if (idle == matters.end()) return;
  fit.result.converged = false;
  fit.result.message = fmt::format("'{}' has no effect on the model at this value; try another start",
                                   fit.parameters[idle - matters.begin()]);
}

}  // namespace

Fit fit_model(const FitRequest& request) {
  const ProgramPtr program = parse_model(make_source("--model", request.model));
  std::vector<const Node*> used;
  collect_values(program->root, used);
  const CsvTable table(request.path, request.csv);
  const Start start = read_start(request.start, used, table);
  Observations data = complete_rows(table, columns_of(*program, used, start, table));

  Fit fit{.parameters = start.names, .rows = std::ssize(data.lines)};
  fit.skipped_rows = std::ssize(table.lines()) - fit.rows;
  if (fit.rows < std::ssize(start.names)) {
    throw ValueError(fmt::format("fit: '{}' has {} complete rows, which cannot determine {} parameters.",
                                 request.path, fit.rows, start.names.size()));
  }
  const Model model(program, start.names, std::move(data));
  const Tensor x0 = asarray(start.values);
  model.check_finite(x0, request.path);
  fit.result = least_squares([&](const Tensor& x) { return model.residuals(x); }, x0,
                             {.max_iterations = request.max_iterations});
  check_effects(fit);
  return fit;
}

}  // namespace jacana::driver
