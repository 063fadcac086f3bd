#pragma once

#include "jit/cpu/native/program.hpp"

namespace jacana::native {

/// When each virtual register is next needed, by position in `Program::steps`.
struct Liveness {
  /// The value is not needed again. A variable is also dead until an assignment that is sure to come first.
  static constexpr std::int32_t dead = -1;
  /// The value is needed again only when a loop goes round.
  static constexpr std::int32_t next_pass = 1 << 29;

  struct AfterStep {
    std::array<std::int32_t, Step::input_count> inputs;
    std::int32_t result;
    std::uint32_t first_expiring;  ///< Heads the list of the values that are needed until this step.
    bool needed;
  };

  struct Range {
    std::int32_t first_use = dead;
    std::int32_t last = dead;         ///< Reaches to the end of each loop that the value comes into.
    std::uint32_t next_expiring = 0;  ///< Continues the list.
  };

  explicit Liveness(const Program& program);

  std::vector<AfterStep> after;
  std::vector<Range> ranges;
};

}  // namespace jacana::native
