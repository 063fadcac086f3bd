#include "jacana/text_file.hpp"

#include <fmt/core.h>

#include <array>
#include <cstdio>
#include <memory>
#include <optional>

#include "jacana/error.hpp"
#include "runtime/io/encoding.hpp"
#include "runtime/io/file.hpp"

namespace jacana {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";

bool is_utf16(std::string_view bytes) {
  return bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF");
}

/// Refuses a line as soon as it is too long, so that an endless one is not read to its end.
class LineGauge {
 public:
  void measure(std::string_view block, const std::string& path) {
    for (const char byte : block) {
      length_ = byte == '\n' || byte == '\r' ? 0 : length_ + 1;
      line_ += byte == '\n' ? 1 : 0;
      if (length_ <= longest_line) continue;
      throw ValueError(fmt::format("'{}', line {}: the line is longer than the limit of {} MiB. Split it.",
                                   path, line_, longest_line >> 20));
    }
  }

 private:
  std::size_t line_ = 1;
  std::size_t length_ = 0;
};

std::string read_bytes(const std::string& path) {
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(
      std::fopen(io::checked_name("read", path), "rbe"), std::fclose);
  std::string bytes;
  std::array<char, 1 << 16> block{};
  LineGauge gauge;
  while (file && !std::feof(file.get()) && !std::ferror(file.get())) {
    const std::string_view read(block.data(), std::fread(block.data(), 1, block.size(), file.get()));
    bytes += read;
    if (!is_utf16(bytes) && read.find('\0') != std::string_view::npos) {
      throw ValueError(
          fmt::format("'{}' is not a text file. If it is a workbook or an archive, save it as CSV.", path));
    }
    gauge.measure(read, path);
  }
  if (file && !std::ferror(file.get())) return bytes;
  io::fail_to("read", path);
}

}  // namespace

std::string read_text_file(const std::string& path) {
  std::string bytes = read_bytes(path);
  std::optional<std::string> text = io::converted(bytes, is_utf16(bytes) ? "UTF-16" : "UTF-8", "UTF-8");
  if (!text && !is_utf16(bytes)) text = io::converted(bytes, "WINDOWS-1252", "UTF-8");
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

void write_text_file(const std::string& path, std::string_view text) { io::replace_file(path, {&text, 1}); }

}  // namespace jacana
