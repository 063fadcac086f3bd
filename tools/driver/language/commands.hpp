#pragma once

#include <functional>
#include <span>

#include "tools/table/value.hpp"

/// The statements that start with a colon, and show what the JIT does.
namespace jacana::driver {

struct ColonCommand {
  enum class Takes : std::uint8_t { nothing, expression, statement };
  /// Runs what follows the command, and gives its value or what it assigned.
  using Operand = std::function<tools::Value()>;

  std::string_view name;
  Takes takes;
  std::string_view doc;
  /// Gives the text to show.
  std::string (*run)(std::string_view name, const Operand& operand);
};

std::span<const ColonCommand> colon_commands();
/// Null if there is none of that name.
const ColonCommand* colon_command(std::string_view name);

/// The table's `jit`, whose functions let `:graph` and the like see the work that they would do.
tools::Value transparent_jit(const tools::Value& jit);

}  // namespace jacana::driver
