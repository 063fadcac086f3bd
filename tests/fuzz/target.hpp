#pragma once

#include <span>

#include "jacana/error.hpp"
#include "tests/fuzz/mutator.hpp"

namespace jacana::fuzz {

/// A parser, with what a fuzzer needs to know of it. All of it runs in the scratch folder.
struct Target {
  std::string_view name;
  /// False if the parser refuses the input as it should. Any exception is a finding.
  bool (*accepts)(const std::string& input);
  /// All of these are accepted.
  Strings (*seeds)();
  Strings (*words)();
  /// A change that knows the format, and so gets past its lengths and checksums.
  void (*mutate)(std::string& input, Mutator& mutator);
  /// Programs may loop for ever, so they are interrupted.
  bool runs_programs = false;

  /// `seeds` under a `Confinement`.
  Strings make_seeds() const;
  /// `accepts` under a `Confinement`, in which a program has `seconds` of CPU time.
  bool run(const std::string& input, double seconds) const;
};

extern const Target script_target;
extern const Target formula_target;
extern const Target csv_target;
extern const Target npy_target;
extern const Target npz_target;
extern const Target safetensors_target;
extern const Target checkpoint_target;

std::span<const Target* const> all_targets();

/// Throws `std::logic_error` with the promise that was broken.
void require(bool holds, std::string_view promise);

/// False if `attempt` throws a `Refusal`.
template <class Refusal = ValueError>
bool succeeds(const auto& attempt) {
  try {
    attempt();
    return true;
  } catch (const Refusal& refusal) {
    require(*refusal.what() != '\0', "a refusal gives its reason");
    return false;
  }
}

void write_file(const std::string& path, std::string_view bytes);
std::string read_file(const std::string& path);
bool is_utf8(std::string_view text);

}  // namespace jacana::fuzz
