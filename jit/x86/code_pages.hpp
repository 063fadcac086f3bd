#pragma once

#include <cstddef>
#include <functional>

namespace jacana::x86 {

/// Owns pages of machine code, which are never writable and executable at once.
class CodePages {
 public:
  /// `fill` writes the pages before they become executable.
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

}  // namespace jacana::x86
