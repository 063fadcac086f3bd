#pragma once

#include "tests/random/program.hpp"

namespace jacana::testing {

/// What holds for every random program of a kind.
struct Property {
  std::string_view name;
  Kind kind;
  unsigned excluded;  ///< The traits of programs that it does not apply to.
  /// Empty if it holds, and otherwise what differs.
  std::string (*check)(const RandomProgram& program);

  RandomProgram program(unsigned seed) const;
  /// `check`, between guard pages, with an exception as a failure and the settings put back.
  std::string failure(const RandomProgram& program) const;
};

std::span<const Property> properties();
const Property& property(std::string_view name);

}  // namespace jacana::testing
