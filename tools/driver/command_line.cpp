#include "tools/driver/command_line.hpp"

#include <CLI/CLI.hpp>

#include "jacana/inspect.hpp"
#include "tools/driver/language/names.hpp"

namespace jacana::driver {
namespace {

constexpr int usage_status = 2;

constexpr const char* examples = R"text(Examples:
  jacana
  jacana script.jc
  jacana -e 'jacobian(sin)(asarray([0.0, 1.0]))'
  jacana fit data.csv --model 'y ~ b1*(1-exp(-b2*x))' --start b1=500,b2=1e-4)text";

CLI::App* add_fit(CLI::App& app, FitRequest& request, std::vector<std::string>& starts, bool& json) {
  CLI::App* fit = app.add_subcommand("fit", "Fit a model to the columns of a CSV file by least squares");
  fit->add_option("file", request.path, "A table with a line of column names")->required();
  fit->add_option("--model", request.model, "Two expressions, as in 'log(y) ~ a + b*x^2'")->required();
  fit->add_option("--start", starts, "The parameters and where they start, as in a=1,b=0.5")
      ->required()
      ->allow_extra_args(false);
  fit->add_flag("--json", json, "Print the result as one JSON object");
  fit->add_option("--max-iterations", request.max_iterations, "The most steps to take");
  fit->add_option("--delimiter", request.csv.delimiter, "Between cells; by default found from the file");
  fit->add_option("--decimal", request.csv.decimal, "'.' or ','; by default found from the file");
  return fit;
}

}  // namespace

Command parse_command_line(int count, const char* const* arguments) {
  Command command;
  FitRequest request;
  std::vector<std::string> starts;
  CLI::App app("Jacobians of traced programs. With no arguments, a prompt.", "jacana");
  app.footer(examples);
  app.set_version_flag("--version", "jacana " + std::string(version()));
  CLI::App* fit = add_fit(app, request, starts, command.json);
  fit->excludes(app.add_option("script", command.script, "A file of statements to run"));
  fit->excludes(app.add_option_function<std::string>(
                       "-e", [&](const std::string& text) { command.statements.push_back(text); },
                       "Statements to run, after the script if there is one")
                    ->trigger_on_parse());
  fit->excludes(app.add_flag("-i", command.then_prompt, "Go on to the prompt afterwards"));
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    throw Exit(app.exit(error) == 0 ? 0 : usage_status);
  }
  for (const std::string& start : starts) request.start += (request.start.empty() ? "" : ",") + start;
  if (fit->parsed()) command.fit = request;
  return command;
}

}  // namespace jacana::driver
