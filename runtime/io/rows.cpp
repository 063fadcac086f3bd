#include "runtime/io/rows.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/io/cell.hpp"

namespace jacana::io {
namespace {

void skip_blanks(std::string_view& text, char delimiter) {
  while (text.starts_with(' ') || (delimiter != '\t' && text.starts_with('\t'))) text.remove_prefix(1);
}

/// Leaves `text` at the cell's end. Quotes that do not enclose the whole cell are plain text.
std::string_view take_cell(std::string_view& text, char delimiter) {
  const auto ends_cell = [&](char sign) {
    return sign == '\n' || sign == delimiter || (delimiter == ' ' && sign == '\t');
  };
  const auto end_from = [&](std::size_t start) {
    while (start < text.size() && !ends_cell(text[start])) ++start;
    return start;
  };
  skip_blanks(text, delimiter);
  std::size_t end = end_from(0);
  std::string_view cell = text.substr(0, end);
  std::size_t close = text.starts_with('"') ? text.find('"', 1) : std::string_view::npos;
  while (close != std::string_view::npos && text.substr(close, 2) == "\"\"")
    close = text.find('"', close + 2);
  // Ditto marks in two rows enclose nothing.
  const bool is_ditto = cell == "\"" && text.substr(0, close).find('\n') != std::string_view::npos;
  if (close != std::string_view::npos && !is_ditto &&
      trim(text.substr(close + 1, end_from(close + 1) - close - 1)).empty()) {
    cell = text.substr(1, close - 1);
    end = end_from(close + 1);
  }
  text.remove_prefix(end);
  return trim(cell);
}

}  // namespace

std::size_t Row::width() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

Rows::Rows(std::string_view text, char delimiter, std::size_t first_line, std::size_t most) {
  std::vector<std::size_t> starts = {0};
  bool after_gap = false;
  for (std::size_t line = first_line; !text.empty() && rows_.size() < most; ++line) {
    const std::size_t left = text.size();
    skip_blanks(text, delimiter);
    const std::string_view start = text;
    const char* cells_end = nullptr;
    for (bool more = true; more; text.remove_prefix(text.empty() ? 0 : 1)) {
      cells_.push_back(take_cell(text, delimiter));
      cells_end = text.data();
      more = !text.empty() && text[0] != '\n';
    }
    const Row row{line, start.substr(0, cells_end - start.data()), std::span(cells_).subspan(starts.back()),
                  after_gap, left - start.size()};
    line += std::ranges::count(row.text, '\n');
    after_gap = row.width() == 0;
    if (after_gap || delimiter == ' ') cells_.resize(starts.back() + row.width());
    if (after_gap) continue;
    rows_.push_back(row);
    starts.push_back(cells_.size());
  }
  for (std::size_t i = 0; i < rows_.size(); ++i)
    rows_[i].cells = std::span(cells_).subspan(starts[i], starts[i + 1] - starts[i]);
}

std::string unescaped(std::string_view cell) {
  std::string text;
  for (std::size_t i = 0; i < cell.size(); i += cell.substr(i, 2) == "\"\"" ? 2 : 1) text += cell[i];
  return text;
}

std::string excerpt(std::string_view text) {
  std::size_t longest = 60;
  // Not within a character of several bytes.
  while (longest < text.size() && (text[longest] & 0xC0) == 0x80) ++longest;
  std::string shown = fmt::format("{}{}", text.substr(0, longest), text.size() > longest ? "..." : "");
  std::ranges::replace_if(shown, [](unsigned char sign) { return sign < ' '; }, ' ');
  return shown;
}

}  // namespace jacana::io
