#pragma once

#include "tools/driver/export.hpp"
#include "tools/driver/fit/fit.hpp"

namespace jacana::driver {

/// With no script, no statements and no subcommand, it asks for the prompt.
struct Command {
  std::optional<std::string> script;
  std::vector<std::string> statements;
  bool then_prompt = false;
  std::optional<FitRequest> fit;
  bool json = false;
  /// After the script, if there is one.
  std::optional<ExportRequest> export_request;
};

/// Throws `Exit` after it has printed the help, the version, or what is wrong with the arguments.
Command parse_command_line(int count, const char* const* arguments);

}  // namespace jacana::driver
