#include "tools/driver/export.hpp"

#include "tools/driver/language/evaluator.hpp"

namespace jacana::driver {

void run_export(const ExportRequest& request, Names& globals) {
  const auto value_of = [&](const char* option, const std::string& text) {
    const SourcePtr source = make_source(option, text);
    const ProgramPtr program = parse_script(source);
    const std::vector<Node>& statements = program->root.children;
    if (statements.size() != 1 || statements[0].kind >= Node::Kind::block)
      throw ScriptError(*source, 0, "this must be one expression.");
    return Evaluator(program, globals).evaluate(statements[0]);
  };
  const Value function = value_of("--function", request.function);
  tools::Values examples;
  for (const std::string& example : request.examples) examples.push_back(value_of("--example", example));
  const Value names = tools::list_of({request.names.begin(), request.names.end()});
  builtin_names().at("export").object()->call(
      {{function, tools::tuple_of(std::move(examples)), request.output}, {{"names", names}}});
}

}  // namespace jacana::driver
