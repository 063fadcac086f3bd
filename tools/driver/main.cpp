#include <fmt/core.h>

#include "jacana/text_file.hpp"
#include "tools/driver/command_line.hpp"
#include "tools/driver/language/display.hpp"
#include "tools/driver/language/evaluator.hpp"
#include "tools/driver/prompt.hpp"

namespace jacana::driver {
namespace {

constexpr int error_status = 1;
constexpr int not_converged_status = 3;

int run_fit(const FitRequest& request, bool json) {
  const Fit fit = fit_model(request);
  print_line(json ? as_json(fit) : as_table(fit));
  for (const std::string& warning : fit.warnings) print_problem(fmt::format("jacana: warning: {}.", warning));
  if (fit.result.message != "converged") {
    print_problem(fmt::format("jacana: the fit {}{}.",
                              fit.result.converged ? "" : "did not converge: ", fit.result.message));
  }
  if (request.plot == "-") {
    // The standard output of --json holds one object and no more.
    (json ? print_problem : print_line)("\n" + fit.picture);
  } else if (request.plot) {
    write_text_file(*request.plot, fit.picture);
  }
  return fit.result.converged ? 0 : not_converged_status;
}

int run(const Command& command) {
  if (command.fit) return run_fit(*command.fit, command.json);
  Names globals;
  const auto run_source = [&](const std::string& name, const std::string& text) {
    Evaluator(parse_script(make_source(name, text)), globals).run();
  };
  if (command.script) run_source(*command.script, read_text_file(*command.script));
  for (const std::string& text : command.statements) run_source("-e", text);
  const bool prompt = command.then_prompt || (!command.script && command.statements.empty());
  return !prompt || run_prompt(globals) ? 0 : error_status;
}

}  // namespace
}  // namespace jacana::driver

int main(int count, char** arguments) {
  using namespace jacana::driver;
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
