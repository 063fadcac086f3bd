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
  jacana fit data.csv --model 'y ~ b1*(1-exp(-b2*x))' --start b1=500,b2=1e-4
  jacana export model.jc --function 'jacobian(f)' --example 'zeros(7)' --output slopes.c)text";

/// The option may be repeated, and its values are joined with commas.
CLI::Option* add_list(CLI::App& app, const std::string& name, std::string& list,
                      const std::string& description) {
  return app
      .add_option_function<std::string>(
          name, [&list](const std::string& more) { list += (list.empty() ? "" : ",") + more; }, description)
      ->trigger_on_parse();
}

CLI::App* add_fit(CLI::App& app, FitRequest& request, bool& json) {
  CLI::App* fit = app.add_subcommand("fit", "Fit a model to the columns of a table by least squares");
  fit->add_option("file", request.path, "A table, as text or an .xlsx workbook")->required();
  fit->add_option("--model", request.model, "Two expressions, as in 'log(y) ~ a + b*x^2'")->required();
  add_list(*fit, "--start", request.start, "The parameters and where they start, as in a=1,b=0.5")
      ->required();
  CLI::Option* ode =
      fit->add_option("--ode", request.odes, "The equation of one state of the model, as in 'dA/dt = -k*A'")
          ->allow_extra_args(false);
  ode->needs(
      add_list(*fit, "--initial", request.initial, "The states at time 0, as in A=a0,B=0")->needs(ode));
  add_list(*fit, "--fix", request.fix, "Parameters that are held, as in tau=17");
  add_list(*fit, "--bounds", request.bounds, "The ranges of some parameters, as in a=0:10,b=0:");
  CLI::Option* sigma =
      fit->add_option("--sigma", request.sigma, "A column or an expression: each row's standard deviation");
  fit->add_option("--weights", request.weights,
                  "A column or an expression: the weight of each squared residual")
      ->excludes(sigma);
  fit->add_flag("--absolute-sigma", request.absolute_sigma,
                "Take --sigma for the true deviations, and report chi-squared");
  fit->add_option("--where", request.where, "Use the rows that meet a condition, as in 'sample == \"B\"'")
      ->allow_extra_args(false);
  fit->add_option("--by", request.by, "A column: one fit for each of its labels")->allow_extra_args(false);
  fit->add_option("--loss", request.loss, "linear, or against outliers soft_l1, huber, cauchy or arctan");
  fit->add_option("--f-scale", request.f_scale,
                  "The size at which a residual starts to be an outlier; by default 1");
  fit->add_option("--confidence", request.confidence, "The level of the intervals; by default 0.95");
  fit->add_option("--plot", request.plot,
                  "Draw data, curve and residuals to an .svg file, or with - in the terminal");
  fit->add_flag("--progress", request.progress, "Report every iteration on the standard error");
  fit->add_flag("--json", json, "Print the result as one JSON object");
  fit->add_option("--max-iterations", request.max_iterations, "The most steps to take");
  fit->add_option("--delimiter", request.csv.delimiter, "Between cells; by default found from the file");
  fit->add_option("--decimal", request.csv.decimal, "'.' or ','; by default found from the file");
  fit->add_option("--encoding", request.csv.encoding, "As in windows-1252; by default UTF-8");
  fit->add_option("--header", request.csv.header, "true or false: whether a line names the columns")
      ->expected(0, 1)
      ->default_str("true");
  fit->add_option("--skip", request.csv.skip, "The number of lines before the table");
  fit->add_option("--sheet", request.csv.sheet, "The name of a workbook's sheet");
  return fit;
}

CLI::App* add_export(CLI::App& app, ExportRequest& request, std::optional<std::string>& script) {
  CLI::App* command = app.add_subcommand("export", "Write a function as C99 that needs no library");
  command->add_option("script", script, "A file of statements to run first");
  command->add_option("--function", request.function, "An expression, as in 'jacobian(f)'")->required();
  command
      ->add_option_function<std::string>(
          "--example", [&](const std::string& text) { request.examples.push_back(text); },
          "An expression like the next argument, as in 'zeros(7)'")
      ->trigger_on_parse();
  command->add_option("--names", request.names, "Of the arguments in the header, as in q,v")
      ->delimiter(',')
      ->allow_extra_args(false);
  command->add_option("-o,--output", request.output, "The .c file, which also names the C function")
      ->required();
  return command;
}

}  // namespace

Command parse_command_line(int count, const char* const* arguments) {
  Command command;
  FitRequest request;
  CLI::App app("Jacobians of traced programs. With no arguments, a prompt.", "jacana");
  app.footer(examples);
  app.set_version_flag("--version", "jacana " + std::string(version()));
  CLI::App* fit = add_fit(app, request, command.json);
  ExportRequest export_request;
  CLI::App* exporting = add_export(app, export_request, command.script);
  app.require_subcommand(0, 1);
  for (CLI::Option* option :
       {app.add_option("script", command.script, "A file of statements to run"),
        app.add_option_function<std::string>(
               "-e", [&](const std::string& text) { command.statements.push_back(text); },
               "Statements to run, after the script if there is one")
            ->trigger_on_parse(),
        app.add_flag("-i", command.then_prompt, "Go on to the prompt afterwards")}) {
    fit->excludes(option);
    exporting->excludes(option);
  }
  try {
    app.parse(count, arguments);
  } catch (const CLI::ParseError& error) {
    throw Exit(app.exit(error) == 0 ? 0 : usage_status);
  }
  if (fit->parsed()) command.fit = request;
  if (exporting->parsed()) command.export_request = export_request;
  return command;
}

}  // namespace jacana::driver
