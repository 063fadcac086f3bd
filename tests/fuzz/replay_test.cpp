#include <unistd.h>

#include <filesystem>

#include "tests/fuzz/target.hpp"
#include "tests/support/catch.hpp"

namespace jacana::fuzz {
namespace {

constexpr double ample_seconds = 60;

TEST_CASE("every parser accepts its seeds", "[fuzz]") {
  for (const Target* target : all_targets()) {
    for (const std::string& seed : target->make_seeds()) {
      CAPTURE(target->name, seed);
      CHECK(target->run(seed, ample_seconds));
    }
  }
}

TEST_CASE("every parser keeps its promises on mutated seeds", "[fuzz]") {
  constexpr int trials = 400;
  for (const Target* target : all_targets()) {
    const Strings seeds = target->make_seeds();
    const Strings words = target->words();
    Mutator mutator(0, words);
    int accepted = 0;
    for (int trial = 0; trial < trials; ++trial) {
      std::string input = mutator.pick(seeds);
      for (int edits = 0; edits <= trial % 2; ++edits) target->mutate(input, mutator);
      CAPTURE(target->name, input);
      // Nothing that is checked depends on where a program is interrupted.
      REQUIRE_NOTHROW(accepted += target->run(input, 0.25) ? 1 : 0);
    }
    CAPTURE(target->name);
    CHECK(accepted > 0);
    CHECK(accepted < trials);
  }
}

TEST_CASE("a fuzzed script reaches no file outside its scratch folder", "[fuzz]") {
  namespace fs = std::filesystem;
  const fs::path outside = fs::temp_directory_path() / ("jacana-outside-" + std::to_string(getpid()));
  fs::create_directory(outside);
  write_file(outside / "a.csv", "x\n1\n");
  write_file(outside / "a.npy", npy_target.make_seeds()[0]);
  const auto runs = [](const std::string& call, const fs::path& folder) {
    return script_target.run("folder = '" + folder.string() + "'; " + call, ample_seconds);
  };
  for (const std::string call : {"save(folder + '/b.npy', 1)", "plot([1, 2], file=folder + '/b.svg')",
                                 "load(folder + '/a.npy')", "load_csv(folder + '/a.csv')"}) {
    CAPTURE(call);
    CHECK(runs("save('a.npy', 1); " + call, "."));
    CHECK_FALSE(runs(call, outside));
    CHECK_FALSE(runs(call, "../../../.." / outside.relative_path()));
  }
  CHECK(fs::remove_all(outside) == 3);
}

}  // namespace
}  // namespace jacana::fuzz
