#include "tools/driver/fit/parameters.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "tools/driver/language/evaluator.hpp"
#include "tools/table/argument.hpp"

namespace jacana::driver {
namespace {

constexpr double infinity = std::numeric_limits<double>::infinity();

void collect_values(const Node& node, std::vector<const Node*>& names) {
  if (node.kind == Node::Kind::name) names.push_back(&node);
  for (const Node& child : node.children) {
    const bool leads = &child == node.children.data() &&
                       (node.kind == Node::Kind::call || node.kind == Node::Kind::attribute);
    if (!leads || child.kind != Node::Kind::name || !builtin_names().contains(child.text))
      collect_values(child, names);
  }
}

[[noreturn]] void refuse(const Program& program, const Node& setting, std::string_view problem) {
  throw ScriptError(*program.source, setting.offset, fmt::format("'{}' {}.", setting.text, problem));
}

std::optional<double> number_in(const ProgramPtr& program, const Node& setting, std::size_t part) {
  Names none;
  const Value value = Evaluator(program, none).evaluate(setting.children[part]);
  return tools::read_as<std::optional<double>>(value, program->source->name, setting.text);
}

void read_bounds(const std::string& text, Parameters& parameters) {
  const ProgramPtr program = parse_ranges(make_source("--bounds", text));
  std::vector<bool> given(parameters.names.size());
  for (const Node& setting : program->root.children) {
    const std::size_t i = std::ranges::find(parameters.names, setting.text) - parameters.names.begin();
    if (i == given.size()) refuse(*program, setting, "is not a parameter in --start");
    if (given[i]) refuse(*program, setting, "is given twice");
    given[i] = true;
    const double lower = parameters.lower[i] = number_in(program, setting, 0).value_or(-infinity);
    const double upper = parameters.upper[i] = number_in(program, setting, 1).value_or(infinity);
    if (!(lower < upper)) refuse(*program, setting, "needs a lower bound that is less than its upper one");
    if (parameters.start[i] < lower || parameters.start[i] > upper) {
      refuse(*program, setting,
             fmt::format("starts at {}, outside these bounds. Start within them", parameters.start[i]));
    }
  }
}

}  // namespace

std::vector<const Node*> value_names(const Node& root) {
  std::vector<const Node*> names;
  collect_values(root, names);
  return names;
}

Parameters read_parameters(const FitRequest& request, const Program& model, const CsvTable& table) {
  const ProgramPtr program = parse_settings(make_source("--start", request.start));
  const std::vector<const Node*> used = value_names(model.root);
  Parameters parameters;
  for (const Node& setting : program->root.children) {
    if (std::ranges::count(parameters.names, setting.text) > 0) refuse(*program, setting, "is given twice");
    if (std::ranges::count(table.names(), setting.text) > 0)
      refuse(*program, setting, "is a column of the file too. Rename the parameter");
    if (std::ranges::count(used, setting.text, &Node::text) == 0)
      refuse(*program, setting, "is not in the model. Remove it");
    parameters.names.push_back(setting.text);
    parameters.start.push_back(number_in(program, setting, 0).value_or(infinity));
    if (!std::isfinite(parameters.start.back())) refuse(*program, setting, "must start at a finite number");
  }
  parameters.lower.assign(parameters.names.size(), -infinity);
  parameters.upper.assign(parameters.names.size(), infinity);
  if (!request.bounds.empty()) read_bounds(request.bounds, parameters);
  return parameters;
}

}  // namespace jacana::driver
