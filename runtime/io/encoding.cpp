#include "runtime/io/encoding.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <memory>

namespace jacana::io {

std::optional<std::string> converted(std::string_view bytes, const char* from, const char* to) {
  iconv_t opened = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  std::array<char, 1 << 16> block;  // NOLINT(*-member-init): most texts are far shorter.
  char* in = const_cast<char*>(bytes.data());
  for (std::size_t in_left = bytes.size(); in_left > 0;) {
    char* out = block.data();
    std::size_t out_left = block.size();
    const bool stopped = iconv(opened, &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1);
    if (stopped && errno != E2BIG) return std::nullopt;
    text.append(block.data(), out);
  }
  return text;
}

}  // namespace jacana::io
