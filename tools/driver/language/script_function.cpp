#include "tools/driver/language/script_function.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "tools/driver/language/evaluator.hpp"

namespace jacana::driver {
namespace {

class ScriptFunction final : public tools::Object, public std::enable_shared_from_this<ScriptFunction> {
 public:
  ScriptFunction(const ProgramPtr& program, const Node& definition, Names& globals, Names* locals)
      : program_(program), definition_(definition), globals_(globals), is_local_(locals != nullptr) {
    for (const Node& parameter : parameters()) parameter_names_.insert(parameter.text);
    if (locals) capture(*locals);
    Evaluator evaluator(program, globals, locals);
    for (const Node& parameter : parameters()) {
      if (!parameter.children.empty())
        keep(defaults_, parameter.text, evaluator.evaluate(parameter.children[0]));
    }
  }

  int depth() const override { return depth_; }

  Value call(const tools::Arguments& arguments) const override {
    Names locals = bind(arguments);
    if (is_local_) locals.emplace(definition_.text, tools::ObjectPtr(shared_from_this()));
    locals.insert(captured_.begin(), captured_.end());
    std::set<std::string_view> borrowed;
    for (const auto& [name, value] : captured_) borrowed.insert(name);
    return Evaluator(program_, globals_, &locals).result_of(definition_.children.back(), std::move(borrowed));
  }

  std::string signature() const { return fmt::format("{}({})", definition_.text, parameter_list()); }

 private:
  std::string parameter_list() const {
    std::string listed;
    for (const Node& parameter : parameters()) listed += (listed.empty() ? "" : ", ") + parameter.text;
    return listed;
  }

  std::span<const Node> parameters() const {
    return std::span(definition_.children).first(definition_.children.size() - 1);
  }

  void keep(Names& names, const std::string& name, const Value& value) {
    depth_ = std::max(depth_, tools::checked_nesting(value.depth() + 1));
    names.emplace(name, value);
  }

  void capture(const Names& locals) {
    for (const auto& [name, value] : mentioned_in(definition_.children.back(), locals)) {
      if (name != definition_.text && !parameter_names_.contains(name)) keep(captured_, name, value);
    }
  }

  Names bind(const tools::Arguments& arguments) const {
    const tools::Values& given = arguments.positional;
    if (given.size() > parameters().size()) refuse(fmt::format("{} arguments are too many", given.size()));
    Names locals;
    for (std::size_t i = 0; i < given.size(); ++i) locals.emplace(parameters()[i].text, given[i]);
    for (const auto& [name, value] : arguments.keywords) {
      if (!parameter_names_.contains(name)) refuse(fmt::format("there is no keyword '{}'", name));
      if (!locals.emplace(name, value).second) refuse(fmt::format("'{}' is given twice", name));
    }
    locals.insert(defaults_.begin(), defaults_.end());
    for (const Node& parameter : parameters()) {
      if (!locals.contains(parameter.text)) refuse(fmt::format("'{}' is missing", parameter.text));
    }
    return locals;
  }

  [[noreturn]] void refuse(const std::string& problem) const {
    throw TypeError(fmt::format("{}: {}. It takes ({}).", definition_.text, problem, parameter_list()));
  }

  ProgramPtr program_;
  const Node& definition_;
  Names& globals_;
  bool is_local_;
  std::set<std::string_view> parameter_names_;
  Names captured_;
  Names defaults_;
  int depth_ = 0;
};

void add_mentioned(const Node& node, const Names& names, Names& mentioned) {
  if (node.kind == Node::Kind::name) {
    if (const auto found = names.find(node.text); found != names.end()) mentioned.insert(*found);
  }
  for (const Node& child : node.children) add_mentioned(child, names, mentioned);
}

}  // namespace

Names mentioned_in(const Node& node, const Names& names) {
  Names mentioned;
  add_mentioned(node, names, mentioned);
  return mentioned;
}

Value make_function(const ProgramPtr& program, const Node& definition, Names& globals, Names* locals) {
  return tools::ObjectPtr(std::make_shared<const ScriptFunction>(program, definition, globals, locals));
}

std::optional<std::string> script_signature(const Value& value) {
  const auto* function = dynamic_cast<const ScriptFunction*>(value.object());
  return function ? std::optional(function->signature()) : std::nullopt;
}

}  // namespace jacana::driver
