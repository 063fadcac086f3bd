#pragma once

#include "tools/driver/language/names.hpp"

namespace jacana::driver {

/// Reads lines from a terminal, with editing, completion, and a history that lasts between runs.
/// libedit has one state for the process, so there may be only one of these.
class LineEditor {
 public:
  explicit LineEditor(const Names& globals);

  /// Empty after Ctrl-D or Ctrl-C.
  std::optional<std::string> read(const char* prompt) const;

 private:
  std::string history_path_;  ///< Empty if none is kept.
};

}  // namespace jacana::driver
