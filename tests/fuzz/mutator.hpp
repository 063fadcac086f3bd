#pragma once

#include <random>
#include <string>
#include <vector>

namespace jacana::fuzz {

using Strings = std::vector<std::string>;

/// The parts between the separators.
Strings split(std::string_view text, std::string_view separator);

/// Random choices and small edits. One seed gives the same ones everywhere.
class Mutator {
 public:
  using ByteEdit = void (*)(std::string& text);

  /// `words` must outlive it. libFuzzer passes its own edit of bytes, which knows what the parser compared.
  Mutator(unsigned seed, const Strings& words, ByteEdit edit_bytes = nullptr)
      : random_(seed), words_(words), edit_bytes_(edit_bytes) {}

  std::size_t below(std::size_t count) { return random_() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  auto& pick(auto& choices) { return choices[below(std::size(choices))]; }

  void change_bytes(std::string& text);
  /// The same, or else a word goes in, or a number goes to the edge of some range.
  void change_text(std::string& text);

 private:
  std::mt19937 random_;
  const Strings& words_;
  ByteEdit edit_bytes_;
};

}  // namespace jacana::fuzz
