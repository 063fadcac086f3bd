#include "tools/driver/fit/selection.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "jacana/creation.hpp"
#include "jacana/elementwise.hpp"
#include "tools/driver/text/display.hpp"

namespace jacana::driver {
namespace {

using Kind = Node::Kind;

/// Labels that differ only in case or punctuation are more often a slip than two samples.
void warn_of_lookalikes(const std::string& title, const std::vector<std::string>& labels,
                        const CsvTable& table) {
  std::map<std::string, std::string> first;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    std::string key;
    for (const char sign : labels[row].substr(0, labels[row].find_last_not_of('.') + 1)) {
      if (sign != ' ' && sign != '_')
        key += sign >= 'A' && sign <= 'Z' ? static_cast<char>(sign - 'A' + 'a') : sign;
    }
    const std::string& other = first.try_emplace(key, labels[row]).first->second;
    if (other == labels[row]) continue;
    print_problem(printable(
        fmt::format("jacana: warning: '{}' at line {} and '{}' are different labels in the column '{}'.",
                    labels[row], table.lines()[row], other, title)));
    return;
  }
}

/// Replaces `sample == "B"` by its value in each row, and `and`, `or` and `not` by what works row by row.
void resolve(Node& node, const Program& program, const CsvTable& table) {
  if (node.kind == Kind::link && (node.text == "and" || node.text == "or"))
    node.text = node.text == "or" ? "|" : "&";
  if (node.kind == Kind::unary && node.text == "not") node.text = "~";
  const bool is_equality =
      node.kind == Kind::chain && (node.children[1].text == "==" || node.children[1].text == "!=");
  if (is_equality) {
    const Node* name = node.children.data();
    const Node* label = node.children[1].children.data();
    if (name->kind == Kind::literal) std::swap(name, label);
    // A shell strips the quotes from `--where sample=="B"`.
    if (name->kind == Kind::name && label->kind == Kind::name && table.find(name->text) &&
        !constant_named(label->text))
      title_of(program, *label, table,
               fmt::format("not a column. If it is a label, write '{} {} \"{}\"'", name->text,
                           node.children[1].text, label->text));
    if (const auto* wanted = label->value.get<std::string>(); wanted && name->kind == Kind::name) {
      const std::string title = title_of(program, *name, table, "not a column");
      const std::vector<std::string> labels = table.labels(title);
      warn_of_lookalikes(title, labels, table);
      std::vector<double> equal(labels.size());
      std::ranges::transform(labels, equal.begin(),
                             [&](const std::string& own) { return own == *wanted ? 1 : 0; });
      if (std::ranges::count(equal, 1) == 0)
        print_problem(
            printable(fmt::format("jacana: warning: no row has '{}' in the column '{}'.", *wanted, title)));
      node = {.offset = node.offset,
              .value = jacana::equal(asarray(equal), node.children[1].text == "==" ? 1.0 : 0.0)};
    }
  }
  if (node.kind == Kind::literal && node.value.get<std::string>())
    throw ScriptError(*program.source, node.offset,
                      "a text can only be compared with a column, by == or !=.");
  for (Node& child : node.children) resolve(child, program, table);
}

/// In a column of numbers, 1 and 1.0 are one label.
std::vector<std::string> group_labels(const std::string& name, const CsvTable& table) {
  std::vector<std::string> labels = table.labels(name);
  std::vector<double> values;
  try {
    values = table.column(name).to_vector<double>();
  } catch (const ValueError&) {
    warn_of_lookalikes(name, labels, table);
    return labels;
  }
  std::map<double, std::string> spellings;
  for (std::size_t row = 0; row < labels.size(); ++row) {
    // Longer identifiers may differ in digits that a double lacks.
    if (std::abs(values[row]) < 1e15)
      labels[row] = spellings.try_emplace(values[row], labels[row]).first->second;
  }
  return labels;
}

}  // namespace

ProgramPtr parse_condition(const std::string& text) {
  const SourcePtr source =
      make_source("--where", text.substr(std::min(text.find_first_not_of(' '), text.size())));
  try {
    return as_formula(parse_expression(source));
  } catch (const ScriptError&) {
    // A formula reserves no words, and a script has `and`, `or` and `not`.
    const std::vector<Node> statements = parse_script(source)->root.children;
    if (statements.size() != 1 || statements[0].kind >= Kind::block)
      throw ScriptError(*source, 0, "this must be one condition, such as sample == \"B\" or x < 5.");
    return as_formula(std::make_shared<const Program>(Program{source, statements[0]}));
  }
}

CsvTable rows_where(const ProgramPtr& condition, const CsvTable& table) {
  const auto resolved = std::make_shared<Program>(*condition);
  resolve(resolved->root, *condition, table);
  Names columns;
  for (const auto& [name, title] : find_columns({resolved}, {}, table)) columns[name] = table.column(title);
  const Tensor holds = for_each_row(resolved, resolved->root, std::move(columns), std::ssize(table.lines()));
  if (holds.dtype() != bool_)
    throw ScriptError(*condition->source, 0, "this must be true or false for each row, as x < 5 is.");
  const std::vector<bool> flags = holds.to_vector<bool>();
  std::vector<std::size_t> rows;
  for (std::size_t row = 0; row < flags.size(); ++row) {
    if (flags[row]) rows.push_back(row);
  }
  if (rows.empty()) throw ScriptError(*condition->source, 0, "no row meets this condition.");
  return table.take(rows);
}

bool report_left_out(const std::vector<bool>& left_out, const std::vector<std::size_t>& lines,
                     std::string_view reason) {
  const auto first = std::find(left_out.begin(), left_out.end(), true);
  if (first == left_out.end()) return false;
  print_problem(fmt::format("jacana: {} of {} rows were left out for {}, the first at line {}.",
                            std::count(first, left_out.end(), true), lines.size(), reason,
                            lines[first - left_out.begin()]));
  return true;
}

std::vector<RowGroup> groups_by(const std::vector<std::string>& columns, const CsvTable& table) {
  if (columns.empty()) return {{{}, table}};
  std::vector<Labels> labels(table.lines().size());
  for (const std::string& name : columns) {
    const std::vector<std::string> own = group_labels(name, table);
    for (std::size_t row = 0; row < own.size(); ++row) labels[row].emplace_back(name, own[row]);
  }
  std::map<Labels, std::vector<std::size_t>> members;
  std::vector<std::size_t> firsts;
  std::vector<bool> unlabelled(labels.size());
  for (std::size_t row = 0; row < labels.size(); ++row) {
    unlabelled[row] = std::ranges::count(labels[row], "", &Labels::value_type::second) > 0;
    if (unlabelled[row]) continue;
    if (!members.contains(labels[row])) firsts.push_back(row);
    members[labels[row]].push_back(row);
  }
  if (firsts.empty())
    throw ValueError("fit: no row has a label in every column of --by. Choose other columns.");
  report_left_out(unlabelled, table.lines(), "an empty label");
  std::vector<RowGroup> groups;
  groups.reserve(firsts.size());
  for (const std::size_t row : firsts) groups.push_back({labels[row], table.take(members[labels[row]])});
  return groups;
}

}  // namespace jacana::driver
