#include "jacana/csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>

#include "jacana/creation.hpp"
#include "jacana/text_file.hpp"
#include "runtime/io/cell.hpp"
#include "runtime/io/column_names.hpp"
#include "runtime/io/decimal_mark.hpp"
#include "runtime/io/records.hpp"
#include "runtime/io/summary_rows.hpp"

namespace jacana {
namespace {

std::optional<char> one_character(const std::optional<std::string>& option, std::string_view name,
                                  std::string_view allowed) {
  if (!option) return std::nullopt;
  // A tab is hard to type in a shell.
  if ((option == "\\t" || option == "tab") && allowed.ends_with('\t')) return '\t';
  if (option->size() == 1 && allowed.find(option->front()) != std::string_view::npos) return option->front();
  throw ValueError(fmt::format("{} must be one of the characters '{}', not '{}'.", name, allowed, *option));
}

std::string unescaped(std::string_view cell) {
  std::string text;
  for (std::size_t i = 0; i < cell.size(); i += cell.substr(i, 2) == "\"\"" ? 2 : 1) text += cell[i];
  return text;
}

std::vector<std::string> names_in(const io::Record& header) {
  std::vector<std::string> names(header.width());
  for (std::size_t i = 0; i < names.size(); ++i) names[i] = unescaped(header.cells[i]);
  return names;
}

std::string excerpt(std::string_view cell) {
  std::size_t longest = 60;
  // Not within a character of several bytes.
  while (longest < cell.size() && (cell[longest] & 0xC0) == 0x80) ++longest;
  return fmt::format("{}{}", cell.substr(0, longest), cell.size() > longest ? "..." : "");
}

io::Layout layout_of(const std::string& path, std::string_view text, std::optional<char> delimiter) {
  if (std::optional<io::Layout> layout = io::find_layout(text, delimiter)) return std::move(*layout);
  throw ValueError(
      fmt::format("'{}' has no table. It needs a line that names every column, and rows of "
                  "numbers under it.",
                  path));
}

}  // namespace

/// The cells under the header, still as text.
class CsvTable::Cells {
 public:
  Cells(const std::string& path, std::optional<char> delimiter, std::optional<char> decimal)
      : path_(path),
        text_(read_text_file(path)),
        layout_(layout_of(path, text_, delimiter)),
        grid_{.width = layout_.header.width()},
        names_(names_in(layout_.header)) {
    read_rows();
    decimal_.doubtful_rows.resize(grid_.width);
    if (decimal) {
      decimal_.mark = *decimal;
    } else {
      decimal_ = io::find_decimal_mark(grid_, layout_.delimiter);
    }
    if (const std::optional<std::size_t> row = io::find_summary_row(grid_, decimal_.mark)) {
      refuse(lines_[*row],
             "this looks like a row of totals or means, not of data. Remove it and any like it, or start "
             "them with #");
    }
  }

  const std::vector<std::string>& names() const { return names_.all(); }
  const std::vector<std::size_t>& lines() const { return lines_; }

  std::optional<std::size_t> find(const std::string& name) const {
    const std::vector<std::size_t> found = names_.matching(name);
    if (found.size() < 2) return found.empty() ? std::nullopt : std::optional(found[0]);
    const std::string& first = names()[found[0]];
    const std::string& second = names()[found[1]];
    if (first == second)
      refuse(layout_.header.line, fmt::format("{} columns are named '{}'. Rename them", found.size(), first));
    refuse(layout_.header.line, fmt::format("'{}' could be the column '{}' or '{}'. Write the name in full",
                                            name, excerpt(first), excerpt(second)));
  }

  Tensor read(const std::string& name) const {
    const std::size_t column = position_of(name);
    if (const std::optional<std::size_t> row = decimal_.doubtful_rows[column]) {
      refuse(
          lines_[*row],
          fmt::format("the mark in '{}' may start a fraction or group thousands. Set decimal to '.' or ','",
                      excerpt(grid_.at(*row, column))));
    }
    std::vector<double> values(lines_.size(), std::numeric_limits<double>::quiet_NaN());
    for (std::size_t row = 0; row < values.size(); ++row) {
      const std::string_view text = grid_.at(row, column);
      if (const std::optional<double> value = io::parse_number(text, decimal_.mark)) {
        values[row] = *value;
      } else if (!io::is_missing(text)) {
        refuse(lines_[row],
               fmt::format("'{}' in column '{}' is not a number with '{}' as its decimal mark. Correct "
                           "the cell, or leave it empty",
                           excerpt(text), name, decimal_.mark));
      }
    }
    return asarray(values);
  }

  bool is_text(std::size_t column) const {
    bool has_text = false;
    for (std::size_t row = 0; row < lines_.size(); ++row) {
      if (io::is_missing(grid_.at(row, column))) continue;
      if (io::is_number(grid_.at(row, column))) return false;
      has_text = true;
    }
    return has_text;
  }

 private:
  void read_rows() {
    io::RecordReader reader(text_, layout_.delimiter);
    std::optional<io::Record> note;
    for (io::Record record; reader.next(record);) {
      if (record.line <= layout_.header.line || record.comment || record.cells == layout_.header.cells)
        continue;
      if (lines_.empty() && (io::is_units(record) || io::is_bare_units(record, layout_.header))) continue;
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
  }

  void add(const io::Record& record) {
    if (record.unclosed) refuse(record.line, "a quote does not close at the end of its cell");
    if (record.cells.size() < grid_.width || record.width() > grid_.width) {
      refuse(record.line,
             fmt::format("there are {} cells, but the header on line {} has {}. Correct the line, or "
                         "start it with #",
                         record.cells.size(), layout_.header.line, grid_.width));
    }
    lines_.push_back(record.line);
    grid_.cells.insert(grid_.cells.end(), record.cells.begin(),
                       record.cells.begin() + static_cast<std::ptrdiff_t>(grid_.width));
  }

  std::size_t position_of(const std::string& name) const {
    if (const std::optional<std::size_t> position = find(name)) return *position;
    std::string listed;
    for (const std::string& own : names())
      listed += fmt::format("{}'{}'", listed.empty() ? "" : ", ", excerpt(own));
    refuse(layout_.header.line, fmt::format("there is no column '{}'. The columns are {}", name, listed));
  }

  [[noreturn]] void refuse(std::size_t line, const std::string& problem) const {
    throw ValueError(fmt::format("'{}', line {}: {}.", path_, line, problem));
  }

  std::string path_;
  std::string text_;
  io::Layout layout_;
  io::CellGrid grid_;
  io::DecimalMark decimal_;
  io::ColumnNames names_;
  std::vector<std::size_t> lines_;
};

CsvTable::CsvTable(const std::string& path, const CsvOptions& options)
    : cells_(std::make_shared<const Cells>(path, one_character(options.delimiter, "delimiter", ",;|: \t"),
                                           one_character(options.decimal, "decimal", ".,"))) {}

const std::vector<std::string>& CsvTable::names() const { return cells_->names(); }
const std::vector<std::size_t>& CsvTable::lines() const { return cells_->lines(); }
Tensor CsvTable::column(const std::string& name) const { return cells_->read(name); }

std::optional<std::string> CsvTable::find(const std::string& name) const {
  const std::optional<std::size_t> position = cells_->find(name);
  return position ? std::optional(names()[*position]) : std::nullopt;
}

std::vector<std::string> CsvTable::numeric_names() const {
  std::vector<std::string> numeric;
  for (std::size_t i = 0; i < names().size(); ++i) {
    if (!names()[i].empty() && !cells_->is_text(i)) numeric.push_back(names()[i]);
  }
  return numeric;
}

std::vector<Column> load_csv(const std::string& path, const std::optional<std::vector<std::string>>& columns,
                             const CsvOptions& options) {
  const CsvTable table(path, options);
  std::vector<Column> loaded;
  for (const std::string& name : columns ? *columns : table.numeric_names())
    loaded.push_back({name, table.column(name)});
  return loaded;
}

}  // namespace jacana
