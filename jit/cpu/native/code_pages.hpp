#pragma once

#include <cstddef>
#include <exception>
#include <functional>

namespace jacana::native {

/// The system forbids executable memory. Whoever generates code catches it, and does without.
struct CodeRefused : std::exception {};

/// Whether that has happened in this process. Such a policy is not lifted, and each attempt may be logged.
bool code_refused();

/// Owns pages of machine code, which are never writable and executable at once.
class CodePages {
 public:
  /// `fill` writes the pages before they become executable. Throws `CodeRefused` or `MemoryError`.
  CodePages(std::size_t bytes, const std::function<void(std::byte*)>& fill);
  CodePages(const CodePages&) = delete;
  CodePages& operator=(const CodePages&) = delete;
  ~CodePages();

  const std::byte* data() const { return data_; }

 private:
  explicit CodePages(std::size_t bytes);

  std::byte* data_;
  std::size_t bytes_;
};

}  // namespace jacana::native
