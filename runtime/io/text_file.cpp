#include "jacana/text_file.hpp"

#include <fmt/core.h>
#include <iconv.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <memory>

#include "jacana/error.hpp"
#include "runtime/io/encoding.hpp"
#include "runtime/io/file.hpp"

namespace jacana {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

const char* marked_encoding(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return "UTF-16";
  return bytes.starts_with(byte_order_mark) ? "UTF-8" : nullptr;
}

/// Replaces what is not valid in `from`.
io::Text transcode(std::string_view bytes, const std::string& from, const char* to) {
  iconv_t opened = iconv_open(to, from.c_str());
  if (reinterpret_cast<std::intptr_t>(opened) == -1) {
    if (errno == ENOMEM) throw std::bad_alloc();
    throw ValueError(
        fmt::format("there is no encoding '{}'. Use one that `iconv -l` lists, such as windows-1252.", from));
  }
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);
  const std::size_t unit = from.ends_with("-16") || from.ends_with("LE") || from.ends_with("BE") ? 2 : 1;
  io::Text result;
  std::array<char, 1 << 16> block;  // NOLINT(*-member-init): most texts are far shorter.
  char* in = const_cast<char*>(bytes.data());
  for (std::size_t in_left = bytes.size(); in_left > 0;) {
    char* out = block.data();
    std::size_t out_left = block.size();
    const bool invalid = iconv(opened, &in, &in_left, &out, &out_left) == SIZE_MAX && errno != E2BIG;
    result.text.append(block.data(), out);
    if (!invalid) continue;
    result.text += io::replacement;
    result.has_replacements = true;
    in += std::min(unit, in_left);
    in_left -= std::min(unit, in_left);
  }
  // glibc's UTF-8 goes on beyond U+10FFFF, which Python and other readers refuse.
  for (std::size_t i = 0; to == std::string_view("UTF-8") && i + 3 < result.text.size(); ++i) {
    const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(result.text[at]); };
    if (byte(i) < 0xF4 || (byte(i) == 0xF4 && byte(i + 1) <= 0x8F)) continue;
    result.text.replace(i, 3, io::replacement);
    for (i += 2; (byte(i + 1) & 0xC0) == 0x80; ++i) result.text[i + 1] = '?';
    result.has_replacements = true;
  }
  return result;
}

/// Loggers pad a text with null bytes, but not its first line, and they write no other control characters.
bool is_binary(std::string_view start) {
  const std::size_t null = start.find('\0');
  return null < start.find_first_of("\r\n") ||
         (null != std::string_view::npos && start.find_first_of("\1\2\3\4") != std::string_view::npos);
}

/// Refuses a file as soon as it can, so that an endless one is not read to its end.
std::string read_bytes(const std::string& path, bool encoding_is_named) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      std::fopen(io::checked_name("read", path), "rbe"), std::fclose);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  std::size_t length = 0;
  while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
    const std::string_view read(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    if (bytes.empty() && !encoding_is_named && !marked_encoding(read) && is_binary(read)) {
      throw ValueError(fmt::format(
          "'{}' is not a text file. Save a workbook as .xlsx or CSV, or set encoding for a text in UTF-16.",
          path));
    }
    for (const char& byte : read) {
      length = byte == '\n' || byte == '\r' ? 0 : length + 1;
      if (length <= longest_line) continue;
      throw ValueError(fmt::format("'{}', line {}: the line is longer than the limit of {} MiB. Split it.",
                                   path, 1 + std::ranges::count(bytes, '\n'), longest_line >> 20));
    }
    bytes += read;
  }
  if (file && !std::ferror(file.get())) return bytes;
  io::fail_to("read", path);
}

}  // namespace

std::optional<std::string> io::converted(std::string_view bytes, const char* from, const char* to) {
  Text result = transcode(bytes, from, to);
  return result.has_replacements ? std::nullopt : std::optional(std::move(result.text));
}

io::Text io::read_text(const std::string& path, const std::optional<std::string>& encoding) {
  std::string bytes = read_bytes(path, encoding.has_value());
  const char* marked = marked_encoding(bytes);
  const Text decoded = transcode(bytes, marked ? marked : encoding.value_or("UTF-8"), "UTF-8");
  std::string_view rest = decoded.text;
  while (rest.starts_with(byte_order_mark)) rest.remove_prefix(byte_order_mark.size());
  // DOS programs end a file with Ctrl-Z.
  if (rest.ends_with('\x1A')) rest.remove_suffix(1);
  bytes.clear();
  for (std::size_t i = 0; i < rest.size(); ++i) {
    const bool precedes_end =
        rest[i] == '\r' && (rest.substr(i, 2) == "\r\n" || rest.substr(i, 3) == "\r\r\n");
    if (!precedes_end) bytes += rest[i] == '\r' ? '\n' : rest[i];
  }
  return {std::move(bytes), decoded.has_replacements};
}

std::string read_text_file(const std::string& path) {
  io::Text read = io::read_text(path, std::nullopt);
  if (!read.has_replacements) return std::move(read.text);
  const std::string_view before(read.text.data(), read.text.find(io::replacement));
  throw ValueError(fmt::format("'{}', line {}: the encoding is not UTF-8. Save the file as UTF-8.", path,
                               1 + std::ranges::count(before, '\n')));
}

void write_text_file(const std::string& path, std::string_view text) { io::replace_file(path, {&text, 1}); }

}  // namespace jacana
