// libFuzzer's way into the target that JACANA_FUZZ_TARGET names. tools/dev/fuzz runs it.
#include <fmt/core.h>

#include <algorithm>

#include "jacana/inspect.hpp"
#include "tests/fuzz/target.hpp"

extern "C" std::size_t LLVMFuzzerMutate(char* bytes, std::size_t size, std::size_t most);

namespace jacana::fuzz {
namespace {

constexpr double seconds_for_a_program = 0.25;

const Target* chosen = nullptr;

void edit_as_libfuzzer(std::string& text) {
  constexpr std::size_t most_growth = 64;
  const std::size_t size = text.size();
  text.resize(size + most_growth);
  text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
}

void write_seeds(const std::string& folder) {
  const Strings seeds = chosen->make_seeds();
  for (std::size_t i = 0; i < seeds.size(); ++i) write_file(fmt::format("{}/seed-{}", folder, i), seeds[i]);
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  const char* name = std::getenv("JACANA_FUZZ_TARGET");
  const auto found = std::ranges::find(all_targets(), name ? name : "", &Target::name);
  require(found != all_targets().end(), "JACANA_FUZZ_TARGET names a target");
  chosen = *found;
  config::set_threads(1);
  if (const char* folder = std::getenv("JACANA_FUZZ_SEEDS")) write_seeds(folder);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, std::size_t size) {
  chosen->run({bytes, size}, seconds_for_a_program);
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(char* bytes, std::size_t size, std::size_t most,
                                               unsigned seed) {
  static const Strings words = chosen->words();
  std::string input(bytes, size);
  Mutator mutator(seed, words, edit_as_libfuzzer);
  chosen->mutate(input, mutator);
  return input.copy(bytes, most);
}

}  // namespace jacana::fuzz
