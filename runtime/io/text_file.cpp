#include "jacana/text_file.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <array>
#include <cstdio>
#include <memory>
#include <optional>
#include <system_error>

#include "jacana/error.hpp"

namespace jacana {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

std::string read_bytes(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"), std::fclose);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
    const std::string_view read(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    bytes += read;
    if (!is_utf16(bytes) && read.find('\0') != std::string_view::npos) {
      throw ValueError(
          fmt::format("'{}' is not a text file. If it is a workbook or an archive, save it as CSV.", path));
    }
  }
  if (file && !std::ferror(file.get())) return bytes;
  throw ValueError(fmt::format("cannot read '{}': {}.", path, std::generic_category().message(errno)));
}

/// Empty if the bytes are not valid in that encoding.
std::optional<std::string> to_utf8(std::string& bytes, const char* encoding) {
  iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<std::intptr_t>(opened) == -1) return std::nullopt;
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  std::string text;
  std::array<char, 1 << 16> block{};
  char* in = bytes.data();
  for (std::size_t in_left = bytes.size(); in_left > 0;) {
    char* out = block.data();
    std::size_t out_left = block.size();
    const bool stopped = iconv(opened, &in, &in_left, &out, &out_left) == static_cast<std::size_t>(-1);
    if (stopped && errno != E2BIG) return std::nullopt;
    text.append(block.data(), out);
  }
  return text;
}

}  // namespace

std::string read_text_file(const std::string& path) {
  std::string bytes = read_bytes(path);
  std::optional<std::string> text = to_utf8(bytes, is_utf16(bytes) ? "UTF-16" : "UTF-8");
  if (!text && !is_utf16(bytes)) text = to_utf8(bytes, "WINDOWS-1252");
  if (!text) throw ValueError(fmt::format("the encoding of '{}' is not known. Save it as UTF-8.", path));

  std::string_view rest = *text;
  while (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  // DOS programs end a file with Ctrl-Z.
  if (rest.ends_with('\x1A')) rest.remove_suffix(1);
  bytes.clear();
  for (std::size_t i = 0; i < rest.size(); ++i) {
    if (rest.substr(i, 2) != "\r\n") bytes += rest[i] == '\r' ? '\n' : rest[i];
  }
  return bytes;
}

}  // namespace jacana
