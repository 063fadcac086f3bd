#include "runtime/io/encoding.hpp"

#include <iconv.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <memory>

namespace jacana::io {
namespace {

/// glibc's UTF-8 goes on beyond U+10FFFF, which Python and other readers refuse.
bool exceeds_unicode(std::string_view text) {
  const auto is_beyond = [](unsigned char lead, unsigned char next) {
    return lead > 0xF4 || (lead == 0xF4 && next > 0x8F);
  };
  return std::ranges::adjacent_find(text, is_beyond) != text.end();
}

}  // namespace

std::optional<std::string> converted(std::string_view bytes, const char* from, const char* to) {
  iconv_t opened = iconv_open(to, from);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    // Otherwise the caller would go on to a wrong encoding.
    if (errno == ENOMEM) throw std::bad_alloc();
    return std::nullopt;
  }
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
  if (to == std::string_view("UTF-8") && exceeds_unicode(text)) return std::nullopt;
  return text;
}

}  // namespace jacana::io
