#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace jacana::test_gpu {

/// A cursor over the words and punctuation of PTX. Comments and commas are dropped.
class Tokens {
 public:
  explicit Tokens(std::string_view text);

  /// Empty at the end.
  std::string_view peek() const { return tokens_[cursor]; }
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);
  void skip_past(std::string_view token);

  bool at_number() const;
  /// An integer, or the bits of a float.
  uint64_t number();

  /// In the text, of the last token taken.
  uint32_t position() const;
  [[noreturn]] void refuse(std::string_view problem, std::string_view subject = {}) const;

  size_t cursor = 0;

 private:
  std::string_view text_;
  std::vector<std::string_view> tokens_;
};

}  // namespace jacana::test_gpu
