#include "jacana/csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>

#include "jacana/creation.hpp"
#include "runtime/io/cell.hpp"
#include "runtime/io/records.hpp"
#include "runtime/io/text_file.hpp"

namespace jacana {
namespace {

std::optional<char> one_character(const std::optional<std::string>& option, std::string_view name,
                                  std::string_view allowed) {
  if (!option) return std::nullopt;
  if (option->size() == 1 && allowed.find(option->front()) != std::string_view::npos) return option->front();
  throw ValueError(
      fmt::format("load_csv: {} must be one of the characters '{}', not '{}'.", name, allowed, *option));
}

std::string unescaped(std::string_view cell) {
  std::string text;
  for (std::size_t i = 0; i < cell.size(); i += cell.substr(i, 2) == "\"\"" ? 2 : 1) text += cell[i];
  return text;
}

std::string excerpt(std::string_view cell) {
  constexpr std::size_t longest = 60;
  return cell.size() <= longest ? std::string(cell) : std::string(cell.substr(0, longest)) + "...";
}

bool is_summary(std::string_view label) {
  constexpr std::array words = {"total", "totals", "total:", "grand total", "sum", "mean", "average"};
  return std::ranges::any_of(words, [&](const char* word) { return io::equal_ignoring_case(label, word); });
}

/// The cells under the header, still as text.
class Table {
 public:
  Table(std::string_view path, std::string_view text, const io::Layout& layout)
      : path_(path), delimiter_(layout.delimiter), header_(layout.header), width_(header_.width()) {
    for (std::size_t i = 0; i < width_; ++i) names_.push_back(unescaped(header_.cells[i]));
    io::RecordReader reader(text, layout.delimiter);
    std::optional<io::Record> note;
    for (io::Record record; reader.next(record);) {
      if (record.line <= header_.line || record.comment || record.cells == header_.cells) continue;
      if (lines_.empty() && io::is_units(record)) continue;
      // Notes may follow the table after an empty row, but no more numbers may follow them.
      if (!lines_.empty() && (note || record.after_gap) && !record.has_number() &&
          !io::is_missing(record.cells[0])) {
        if (!note) note = record;
        continue;
      }
      if (note)
        refuse(note->line,
               fmt::format("'{}' interrupts the table. Keep one table to a file", excerpt(note->cells[0])));
      add(record);
    }
    if (!lines_.empty() && is_summary(cell(lines_.size() - 1, 0))) {
      refuse(lines_.back(), "this looks like a row of totals, not of data. Remove it, or start it with #");
    }
  }

  /// The positions of these names, or of all columns that hold numbers.
  std::vector<std::size_t> select(const std::optional<std::vector<std::string>>& wanted) const {
    std::vector<std::size_t> columns;
    if (wanted) {
      for (const std::string& name : *wanted) columns.push_back(position_of(name));
      return columns;
    }
    for (const std::string& name : names_) {
      if (!name.empty() && !is_text(&name - names_.data())) columns.push_back(position_of(name));
    }
    return columns;
  }

  /// Goes by the cells that can be read in only one way.
  char find_decimal() const {
    std::int64_t points = 0;
    std::int64_t commas = 0;
    std::optional<std::size_t> doubtful;
    for (std::size_t i = 0; i < cells_.size(); ++i) {
      const std::size_t mark = cells_[i].find_first_of(".,");
      if (mark == std::string_view::npos) continue;
      const bool with_point = io::parse_number(cells_[i], '.').has_value();
      const bool with_comma = io::parse_number(cells_[i], ',').has_value();
      points += with_point && !with_comma ? 1 : 0;
      commas += with_comma && !with_point ? 1 : 0;
      // Semicolons come from places where a point groups digits.
      if (with_point && with_comma && !doubtful && (cells_[i][mark] == ',' || delimiter_ == ';'))
        doubtful = i;
    }
    if (doubtful && points + commas == 0) {
      refuse(lines_[*doubtful / width_],
             fmt::format("the mark in '{}' may start a fraction or group thousands. Set "
                         "decimal to '.' or ','",
                         cells_[*doubtful]));
    }
    return commas > points ? ',' : '.';
  }

  Column read(std::size_t column, char decimal) const {
    std::vector<double> values(lines_.size(), std::numeric_limits<double>::quiet_NaN());
    for (std::size_t row = 0; row < values.size(); ++row) {
      const std::string_view text = cell(row, column);
      if (const std::optional<double> value = io::parse_number(text, decimal)) {
        values[row] = *value;
      } else if (!io::is_missing(text)) {
        refuse(lines_[row],
               fmt::format("'{}' in column '{}' is not a number with '{}' as its decimal mark. Correct "
                           "the cell, or leave it empty",
                           excerpt(text), names_[column], decimal));
      }
    }
    return {names_[column], asarray(values)};
  }

 private:
  std::string_view cell(std::size_t row, std::size_t column) const { return cells_[row * width_ + column]; }

  void add(const io::Record& record) {
    if (record.unclosed) refuse(record.line, "a quote does not close at the end of its cell");
    if (record.cells.size() < width_ || record.width() > width_) {
      refuse(record.line,
             fmt::format("there are {} cells, but the header on line {} has {}. Correct the line, or "
                         "start it with #",
                         record.cells.size(), header_.line, width_));
    }
    lines_.push_back(record.line);
    cells_.insert(cells_.end(), record.cells.begin(),
                  record.cells.begin() + static_cast<std::ptrdiff_t>(width_));
  }

  bool is_text(std::size_t column) const {
    bool has_text = false;
    for (std::size_t row = 0; row < lines_.size(); ++row) {
      if (io::is_missing(cell(row, column))) continue;
      if (io::is_number(cell(row, column))) return false;
      has_text = true;
    }
    return has_text;
  }

  std::size_t position_of(const std::string& name) const {
    const auto count = std::ranges::count(names_, name);
    if (count == 1) return std::ranges::find(names_, name) - names_.begin();
    if (count > 1) refuse(header_.line, fmt::format("{} columns are named '{}'. Rename them", count, name));
    std::string listed;
    for (const std::string& own : names_)
      listed += fmt::format("{}'{}'", listed.empty() ? "" : ", ", excerpt(own));
    refuse(header_.line, fmt::format("there is no column '{}'. The columns are {}", name, listed));
  }

  [[noreturn]] void refuse(std::size_t line, const std::string& problem) const {
    throw ValueError(fmt::format("load_csv: '{}', line {}: {}.", path_, line, problem));
  }

  std::string_view path_;
  char delimiter_;
  io::Record header_;
  std::size_t width_;
  std::vector<std::string> names_;
  std::vector<std::size_t> lines_;
  std::vector<std::string_view> cells_;
};

}  // namespace

std::vector<Column> load_csv(const std::string& path, const CsvOptions& options) {
  const std::optional<char> delimiter = one_character(options.delimiter, "delimiter", ",;|: \t");
  const std::optional<char> given_decimal = one_character(options.decimal, "decimal", ".,");
  const std::string text = io::read_text_file(path, "load_csv");
  const std::optional<io::Layout> layout = io::find_layout(text, delimiter);
  if (!layout) {
    throw ValueError(
        fmt::format("load_csv: '{}' has no table. It needs a line that names every column, and rows of "
                    "numbers under it.",
                    path));
  }
  const Table table(path, text, *layout);
  const std::vector<std::size_t> selected = table.select(options.columns);
  const char decimal = given_decimal ? *given_decimal : table.find_decimal();
  std::vector<Column> columns;
  columns.reserve(selected.size());
  for (const std::size_t column : selected) columns.push_back(table.read(column, decimal));
  return columns;
}

}  // namespace jacana
