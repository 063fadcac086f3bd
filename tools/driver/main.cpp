#include <fmt/core.h>

#include "jacana/text_file.hpp"
#include "tools/driver/command_line.hpp"
#include "tools/driver/language/evaluator.hpp"
#include "tools/driver/progress.hpp"
#include "tools/driver/prompt.hpp"
#include "tools/driver/text/display.hpp"
#include "tools/table/line_writer.hpp"

namespace jacana::driver {
namespace {

constexpr int error_status = 1;
constexpr int not_converged_status = 3;

/// Gives the status.
int report_problems(const Fit& fit) {
  const std::string prefix = fit.group.empty() ? "jacana: " : fmt::format("jacana: {}: ", name_of_group(fit));
  if (fit.failure) {
    print_problem(prefix + *fit.failure);
    return error_status;
  }
  for (const std::string& warning : fit.warnings)
    print_problem(fmt::format("{}warning: {}.", prefix, warning));
  if (fit.result.message != "converged") {
    print_problem(fmt::format("{}the fit {}{}.", prefix,
                              fit.result.converged ? "" : "did not converge: ", fit.result.message));
  }
  return fit.result.converged ? 0 : not_converged_status;
}

int run_fit(const FitRequest& request, bool json) {
  const Fits fits = fit_model(request);
  print_line(json ? as_json(fits) : as_table(fits));
  int status = 0;
  for (const Fit& fit : fits.groups) {
    const int own = report_problems(fit);
    if (own != 0 && status != error_status) status = own;
  }
  if (request.plot == "-") {
    // The standard output of --json holds one object and no more.
    (json ? print_problem : print_line)("\n" + fits.picture);
  } else if (!fits.picture.empty()) {
    write_text_file(*request.plot, fits.picture);
  }
  return status;
}

int run(const Command& command) {
  if (command.fit) return run_fit(*command.fit, command.json);
  show_progress_of_solves();
  Names globals;
  const auto run_source = [&](const std::string& name, const std::string& text) {
    Evaluator(parse_script(make_source(name, text)), globals).run();
  };
  if (command.script) run_source(*command.script, read_text_file(*command.script));
  for (const std::string& text : command.statements) run_source("-e", text);
  if (command.export_request) {
    run_export(*command.export_request, globals);
    return 0;
  }
  const bool prompt = command.then_prompt || (!command.script && command.statements.empty());
  return !prompt || run_prompt(globals) ? 0 : error_status;
}

}  // namespace
}  // namespace jacana::driver

int main(int count, char** arguments) {
  using namespace jacana::driver;
  jacana::tools::line_writer = [](const std::string& line) { print_line(line); };
  try {
    return run(parse_command_line(count, arguments));
  } catch (const Exit& exit) {
    return exit.status;
  } catch (const ScriptError& error) {
    print_problem(error.what());
  } catch (const std::bad_alloc&) {
    print_problem("jacana: there is not enough memory.");
  } catch (const std::exception& error) {
    print_problem(std::string("jacana: ") + error.what());
  }
  return error_status;
}
