#include "runtime/io/zip_names.hpp"

#include <algorithm>

// The records and their fields are those of PKWARE's APPNOTE.TXT, sections 4.3 and 4.5.3.
namespace jacana::io {
namespace {

constexpr std::size_t member_header_bytes = 30;
constexpr std::size_t entry_bytes = 46;
constexpr std::size_t end_bytes = 22;
constexpr std::size_t zip64_end_bytes = 56;
constexpr std::size_t zip64_locator_bytes = 20;
constexpr std::size_t longest_comment = 65'535;
/// Stands for a number that is kept in the zip64 field.
constexpr std::uint64_t too_large = 0xFFFF'FFFF;

/// These three give only as much as there is.
std::string read_part(const InputFile& file, std::uint64_t offset, std::uint64_t count) {
  const auto size = static_cast<std::uint64_t>(file.size());
  std::string bytes(offset < size ? std::min(count, size - offset) : 0, '\0');
  file.read(static_cast<std::int64_t>(offset), std::ssize(bytes), bytes.data());
  return bytes;
}

std::string_view part(std::string_view bytes, std::size_t offset,
                      std::size_t count = std::string_view::npos) {
  return bytes.substr(std::min(offset, bytes.size()), count);
}

std::uint64_t number(std::string_view bytes, std::size_t offset, std::size_t width) {
  std::uint64_t value = 0;
  part(bytes, offset, width).copy(reinterpret_cast<char*>(&value), width);
  return value;
}

std::string list_of_contents(const InputFile& file) {
  constexpr std::int64_t farthest = zip64_locator_bytes + end_bytes + longest_comment;
  const std::string tail = read_part(file, std::max<std::int64_t>(file.size() - farthest, 0), farthest);
  const std::size_t end = tail.rfind("PK\5\6", tail.size() - end_bytes);
  const std::string_view locator = part(tail, end - zip64_locator_bytes);
  if (!locator.starts_with("PK\6\7"))
    return read_part(file, number(part(tail, end), 16, 4), number(part(tail, end), 12, 4));
  const std::string zip64_end = read_part(file, number(locator, 8, 8), zip64_end_bytes);
  return read_part(file, number(zip64_end, 48, 8), number(zip64_end, 40, 8));
}

std::uint64_t member_offset(std::string_view entry, std::string_view extra_fields) {
  if (number(entry, 42, 4) != too_large) return number(entry, 42, 4);
  constexpr std::uint64_t zip64_tag = 1;
  while (!extra_fields.empty() && number(extra_fields, 0, 2) != zip64_tag)
    extra_fields = part(extra_fields, 4 + number(extra_fields, 2, 2));
  const int sizes = (number(entry, 20, 4) == too_large ? 1 : 0) + (number(entry, 24, 4) == too_large ? 1 : 0);
  return number(extra_fields, 4 + (8 * sizes), 8);
}

}  // namespace

bool zip_names_agree(const InputFile& archive) {
  const std::string contents = list_of_contents(archive);
  for (std::string_view entry = contents; entry.starts_with("PK\1\2");) {
    const std::string_view name = part(entry, entry_bytes, number(entry, 28, 2));
    const std::string_view extra_fields = part(entry, entry_bytes + name.size(), number(entry, 30, 2));
    const std::string header =
        read_part(archive, member_offset(entry, extra_fields), member_header_bytes + name.size());
    if (number(header, 26, 2) != name.size() || part(header, member_header_bytes) != name) return false;
    entry = part(entry, entry_bytes + name.size() + extra_fields.size() + number(entry, 32, 2));
  }
  return true;
}

}  // namespace jacana::io
