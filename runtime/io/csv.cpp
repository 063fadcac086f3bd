#include "jacana/csv.hpp"

#include <algorithm>
#include <limits>
#include <numeric>

#include "jacana/creation.hpp"
#include "runtime/io/cell.hpp"
#include "runtime/io/column_names.hpp"
#include "runtime/io/encoding.hpp"
#include "runtime/io/layout.hpp"
#include "runtime/io/workbook.hpp"

namespace jacana {
namespace {

using io::excerpt;

constexpr std::string_view name_the_encoding = "Set encoding to that of the file, such as windows-1252";

std::optional<char> one_character(const std::optional<std::string>& option, std::string_view name,
                                  std::string_view allowed) {
  if (!option) return std::nullopt;
  // A tab is hard to type in a shell.
  if ((option == "\\t" || option == "tab") && allowed.ends_with('\t')) return '\t';
  if (option->size() == 1 && allowed.find(option->front()) != std::string_view::npos) return option->front();
  throw ValueError(fmt::format("{} must be one of the characters '{}', not '{}'.", name, allowed, *option));
}

io::Text text_of(const io::Request& request, char decimal) {
  if (request.is_workbook) return {io::read_sheet(request.path, request.options.sheet, decimal)};
  if (!request.options.sheet) return io::read_text(request.path, request.options.encoding);
  throw ValueError(fmt::format("sheet is set, but '{}' is no .xlsx workbook. Leave it out.", request.path));
}

}  // namespace

/// The cells under the header, still as text.
class CsvTable::Cells {
 public:
  Cells(io::Request asked, std::optional<char> delimiter, std::optional<char> decimal)
      : request(std::move(asked)),
        text(text_of(request, decimal.value_or('.'))),
        layout(io::find_layout(text.text, request.is_workbook ? '\t' : delimiter, request)),
        decimal_mark(decimal.value_or('.')) {
    if (!decimal) find_decimal_mark();
  }

  std::optional<std::size_t> find(const std::string& name) const {
    const std::vector<std::size_t> found = index.matching(name);
    if (found.size() < 2) return found.empty() ? std::nullopt : std::optional(found[0]);
    const std::string first = excerpt(names[found[0]]);
    const std::size_t line = layout.header.line;
    if (const std::string second = excerpt(names[found[1]]); names[found[0]] != names[found[1]])
      request.refuse(line, "'{}' could be the column '{}' or '{}'. Write the name in full", name, first,
                     second);
    request.refuse(line,
                   "{} columns are named '{}'. Rename them, or set header to false and call them c{} and c{}",
                   found.size(), first, found[0] + 1, found[1] + 1);
  }

  std::size_t position_of(const std::string& name, const CsvTable& table) const {
    if (const std::optional<std::size_t> position = find(name)) return *position;
    request.refuse(layout.header.line, "there is no column '{}'. {}", name, table.describe_names());
  }

  double number(const io::Row& row, std::size_t column) const {
    const std::string_view cell = row[column];
    if (const std::optional<double> value = io::parse_number(cell, decimal_mark)) return *value;
    if (io::is_missing(cell)) return std::numeric_limits<double>::quiet_NaN();
    check_decoded(cell, row.line);
    std::string remedy = "Correct the cell or leave it empty, or leave out the column";
    if (&row == layout.rows[0] || io::count_cells(row).numbers == 0)
      remedy += ". If the table starts further down, set skip";
    if (io::is_number(cell))
      remedy = fmt::format("Its decimal mark is not '{}'. Correct the cell, or set decimal", decimal_mark);
    request.refuse(row.line, "'{}' in column '{}' is not a number. {}", excerpt(cell), excerpt(names[column]),
                   remedy);
  }

  void check_decimal_mark(std::size_t column) const {
    const io::Row* doubt = nullptr;
    for (const io::Row* row : std::span(layout.rows).first(doubtful_marks.empty() ? 0 : layout.rows.size())) {
      const std::string_view cell = (*row)[column];
      if (has_unambiguous_cell && !is_ambiguous(cell) && !io::is_missing(cell)) return;
      if (!doubt && cell.find_first_of(doubtful_marks) != std::string::npos && is_ambiguous(cell))
        doubt = row;
    }
    if (!doubt) return;
    request.refuse(doubt->line,
                   "the mark in '{}' may start a fraction or group thousands. Set decimal to '.' or ','",
                   excerpt((*doubt)[column]));
  }

  bool is_garbled(std::string_view cell) const {
    return text.has_replacements && cell.find(io::replacement) != std::string_view::npos;
  }

  void check_decoded(std::string_view cell, std::size_t line) const {
    if (is_garbled(cell))
      request.refuse(line, "'{}' has bytes that cannot be decoded. {}", excerpt(cell), name_the_encoding);
  }

  io::Request request;
  io::Text text;
  io::Layout layout;
  const std::vector<std::string>& names = layout.header.names;
  io::ColumnNames index{names};

 private:
  /// As "1.250", which is a different number with each decimal mark.
  static bool is_ambiguous(std::string_view cell) {
    return cell.find_first_of(".,") != std::string_view::npos && io::parse_number(cell, '.') &&
           io::parse_number(cell, ',');
  }

  /// The cells that parse with only one of the two marks decide. A workbook's own numbers have points, and
  /// say nothing of those that were typed as text.
  void find_decimal_mark() {
    std::size_t points = 0;
    std::size_t commas = 0;
    std::size_t ambiguous = 0;
    for (const io::Row* row : layout.rows) {
      for (const std::string_view cell : row->cells.first(std::min(names.size(), row->cells.size()))) {
        if (cell.find_first_of(".,") == std::string_view::npos) continue;
        const bool with_point = io::parse_number(cell, '.').has_value();
        const bool with_comma = io::parse_number(cell, ',').has_value();
        if (with_point || with_comma) ++(with_point == with_comma ? ambiguous : with_point ? points : commas);
      }
    }
    has_unambiguous_cell = points + commas > 0 && !(request.is_workbook && points + ambiguous > 0);
    decimal_mark = has_unambiguous_cell && commas > points ? ',' : '.';
    // Semicolons come from places where a point groups digits, and commas from those where a comma does.
    if (!has_unambiguous_cell && ambiguous > 0) doubtful_marks = layout.delimiter == ';' ? ".," : ",";
    // Three decimals throughout are common, and a few dates or lists elsewhere may only look like numbers.
    if (has_unambiguous_cell && layout.delimiter != (decimal_mark == ',' ? ';' : ',') &&
        std::max(points, commas) < ambiguous)
      doubtful_marks = decimal_mark == ',' ? "." : ",";
  }

  char decimal_mark;
  bool has_unambiguous_cell = false;
  std::string_view doubtful_marks;
};

CsvTable::CsvTable(const std::string& path, const CsvOptions& options,
                   const std::vector<std::string>& expected)
    : cells_(std::make_shared<const Cells>(
          io::Request{path, options, expected,
                      io::has_suffix(path, ".xlsx") || io::has_suffix(path, ".xlsm")},
          one_character(options.delimiter, "delimiter", ",;|: \t"),
          one_character(options.decimal, "decimal", ".,"))),
      rows_(cells_->layout.rows.size()) {
  std::iota(rows_.begin(), rows_.end(), 0);
  for (const io::Row* row : cells_->layout.rows) lines_.push_back(row->line);
}

const std::vector<std::string>& CsvTable::names() const { return cells_->names; }
const std::vector<std::size_t>& CsvTable::lines() const { return lines_; }

std::string CsvTable::describe_names() const {
  constexpr std::size_t most_listed = 100;
  std::string listed;
  for (std::size_t i = 0; i < std::min(names().size(), most_listed); ++i)
    listed += fmt::format("{}'{}'", i == 0 ? "" : ", ", excerpt(names()[i]));
  const io::Header& header = cells_->layout.header;
  return fmt::format(
      "{} {} are {}{}. {}", header.row ? "The names on line" : "There is no header, so the columns from line",
      header.line, listed, names().size() > most_listed ? " and more" : "",
      cells_->is_garbled(listed) ? name_the_encoding
                                 : "If the header is another line, set skip to the number of lines above it");
}

std::optional<std::string> CsvTable::find(const std::string& name) const {
  const std::optional<std::size_t> position = cells_->find(name);
  return position ? std::optional(names()[*position]) : std::nullopt;
}

std::vector<std::string> CsvTable::numeric_names() const {
  std::vector<std::string> numeric;
  for (std::size_t i = 0; i < names().size(); ++i) {
    const auto cell = [&](std::size_t row) { return (*cells_->layout.rows[row])[i]; };
    if (names()[i].empty() || (std::ranges::none_of(rows_, io::is_number, cell) &&
                               !std::ranges::all_of(rows_, io::is_missing, cell)))
      continue;
    cells_->check_decoded(names()[i], cells_->layout.header.line);
    numeric.push_back(names()[i]);
  }
  return numeric;
}

Tensor CsvTable::column(const std::string& name) const {
  const std::size_t column = cells_->position_of(name, *this);
  cells_->check_decimal_mark(column);
  std::vector<double> values(rows_.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = cells_->number(*cells_->layout.rows[rows_[i]], column);
  return asarray(values);
}

std::vector<std::string> CsvTable::labels(const std::string& name) const {
  const std::size_t column = cells_->position_of(name, *this);
  std::vector<std::string> labels(rows_.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    labels[i] = io::unescaped((*cells_->layout.rows[rows_[i]])[column]);
    cells_->check_decoded(labels[i], lines_[i]);
  }
  return labels;
}

CsvTable CsvTable::take(const std::vector<std::size_t>& rows) const {
  CsvTable part;
  part.cells_ = cells_;
  for (const std::size_t row : rows) {
    if (row >= rows_.size())
      throw IndexError(fmt::format("take: there is no row {} among {}. Count from 0.", row, rows_.size()));
    part.rows_.push_back(rows_[row]);
    part.lines_.push_back(lines_[row]);
  }
  return part;
}

std::vector<Column> load_csv(const std::string& path, const std::optional<std::vector<std::string>>& columns,
                             const CsvOptions& options) {
  const CsvTable table(path, options, columns.value_or(std::vector<std::string>()));
  std::vector<Column> loaded;
  for (const std::string& name : columns ? *columns : table.numeric_names())
    loaded.push_back({name, table.column(name)});
  return loaded;
}

}  // namespace jacana
