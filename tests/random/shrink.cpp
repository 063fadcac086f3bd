#include "tests/random/shrink.hpp"

#include <fmt/core.h>

namespace jacana::testing {
namespace {

/// Programs that are one edit simpler than a given one, the boldest edits first.
class Simpler {
 public:
  explicit Simpler(const RandomProgram& program) : program_(program) {
    fewer_outputs();
    fewer_steps();
    simpler_inputs();
    lower_choices();
  }

  const std::vector<RandomProgram>& programs() const { return programs_; }

 private:
  RandomProgram& edit() { return programs_.emplace_back(program_); }

  void fewer_outputs() {
    if (program_.outputs.size() == 1) return;
    for (const int output : program_.outputs) edit().outputs = {output};
    for (std::size_t i = 0; i < program_.outputs.size(); ++i) {
      std::vector<int>& outputs = edit().outputs;
      outputs.erase(outputs.begin() + static_cast<int>(i));
    }
  }

  void fewer_steps() {
    const auto count = static_cast<int>(program_.steps.size());
    const std::vector<RandomProgram::Type> types = program_.types();
    for (int kept = 1; kept < count; ++kept) {
      RandomProgram& head = edit();
      head.steps.resize(kept);
      head.outputs = {0};
      // The rest, with new data for what came before.
      RandomProgram& tail = edit();
      tail.steps.erase(tail.steps.begin(), tail.steps.end() - kept);
      tail.input_types = {types[types.size() - kept - 1]};
    }
    for (int position = count - 1; position >= 0; --position) remove_step(edit(), position);
  }

  /// Those that used its result get its operand.
  static void remove_step(RandomProgram& program, int position) {
    const int its_back = program.steps[position].back;
    const auto redirect = [&](int& back, int user) {
      const int distance = user - 1 - position;
      if (back > distance) {
        --back;
      } else if (back == distance) {
        back += its_back;
      }
    };
    const auto count = static_cast<int>(program.steps.size());
    for (int user = position + 1; user < count; ++user) redirect(program.steps[user].back, user);
    for (int& output : program.outputs) redirect(output, count);
    program.steps.erase(program.steps.begin() + position);
  }

  void simpler_inputs() {
    for (int i = 0; i < std::ssize(program_.input_types); ++i) {
      const auto& [dtype, shape] = program_.input_types[i];
      if (program_.input_types.size() > 1) {
        auto& types = edit().input_types;
        types.erase(types.begin() + i);
      }
      if (dtype != float64) edit().input_types[i].dtype = float64;
      for (int axis = 0; axis < std::ssize(shape); ++axis) {
        Shape& fewer = edit().input_types[i].shape;
        fewer.erase(fewer.begin() + axis);
        for (const std::int64_t extent : {std::int64_t{1}, shape[axis] / 2, shape[axis] - 1}) {
          if (extent > 0 && extent < shape[axis]) edit().input_types[i].shape[axis] = extent;
        }
      }
    }
  }

  void lower_choices() {
    for (std::size_t i = 0; i < program_.steps.size(); ++i) {
      const RandomProgram::Step& step = program_.steps[i];
      if (step.back > 0) edit().steps[i].back = 0;
      if (!step.choices.empty() && step.choices.back() == 0) edit().steps[i].choices.pop_back();
      for (std::size_t j = 0; j < step.choices.size(); ++j) {
        if (step.choices[j] > 0) edit().steps[i].choices[j] = 0;
        if (step.choices[j] > 1) edit().steps[i].choices[j] /= 2;
      }
    }
  }

  const RandomProgram& program_;
  std::vector<RandomProgram> programs_;
};

bool is_valid(const RandomProgram& program) {
  try {
    program.types();
    return true;
  } catch (const Error&) {
    return false;
  }
}

}  // namespace

RandomProgram shrunk(RandomProgram program, const Fails& fails) {
  for (bool improved = true; improved;) {
    improved = false;
    // After a success it goes on from the same place in the new list, since the edits before it were tried.
    std::vector<RandomProgram> candidates = Simpler(program).programs();
    for (std::size_t next = 0; next < candidates.size();) {
      if (is_valid(candidates[next]) && fails(candidates[next])) {
        program = candidates[next];
        candidates = Simpler(program).programs();
        improved = true;
      } else {
        ++next;
      }
    }
  }
  return program;
}

std::string test_case(const Property& property, const RandomProgram& program) {
  return fmt::format(
      "TEST_CASE(\"{0} holds for a program from seed {1}\") {{\n  const auto program = {2};\n"
      "  CHECK(property(\"{0}\").failure(program) == \"\");\n}}\n",
      property.name, program.seed, program.source());
}

}  // namespace jacana::testing
