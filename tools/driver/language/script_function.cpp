#include "tools/driver/language/script_function.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "tools/driver/language/evaluator.hpp"

namespace jacana::driver {
namespace {

class ScriptFunction final : public tools::Object, public std::enable_shared_from_this<ScriptFunction> {
 public:
  ScriptFunction(const ProgramPtr& program, const Node& definition, Names& globals, Names* locals)
      : program_(program), definition_(definition), globals_(globals), is_local_(locals != nullptr) {
    if (locals) capture(definition.children.back(), *locals);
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
    return Evaluator(program_, globals_, &locals).result_of(definition_.children.back());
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

  bool has_parameter(const std::string& name) const {
    return std::ranges::find(parameters(), name, &Node::text) != parameters().end();
  }

  void keep(Names& names, const std::string& name, const Value& value) {
    depth_ = std::max(depth_, tools::checked_nesting(value.depth() + 1));
    names.emplace(name, value);
  }

  void capture(const Node& node, const Names& locals) {
    const auto found = node.kind == Node::Kind::name ? locals.find(node.text) : locals.end();
    if (found != locals.end() && node.text != definition_.text && !has_parameter(node.text)) {
      keep(captured_, found->first, found->second);
    }
    for (const Node& child : node.children) capture(child, locals);
  }

  Names bind(const tools::Arguments& arguments) const {
    const tools::Values& given = arguments.positional;
    if (given.size() > parameters().size()) refuse(fmt::format("{} arguments are too many", given.size()));
    Names locals;
    for (std::size_t i = 0; i < given.size(); ++i) locals.emplace(parameters()[i].text, given[i]);
    for (const auto& [name, value] : arguments.keywords) {
      if (!has_parameter(name)) refuse(fmt::format("there is no keyword '{}'", name));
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
  Names captured_;
  Names defaults_;
  int depth_ = 0;
};

}  // namespace

Value make_function(const ProgramPtr& program, const Node& definition, Names& globals, Names* locals) {
  return tools::ObjectPtr(std::make_shared<const ScriptFunction>(program, definition, globals, locals));
}

std::optional<std::string> script_signature(const Value& value) {
  const auto* function = dynamic_cast<const ScriptFunction*>(value.object());
  return function ? std::optional(function->signature()) : std::nullopt;
}

}  // namespace jacana::driver
