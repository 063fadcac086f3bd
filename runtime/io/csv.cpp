#include "jacana/csv.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <limits>
#include <numeric>

#include "jacana/creation.hpp"
#include "runtime/io/cell.hpp"
#include "runtime/io/column_names.hpp"
#include "runtime/io/decimal_mark.hpp"
#include "runtime/io/encoding.hpp"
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
  Cells(const io::Request& request, std::optional<char> delimiter, std::optional<char> decimal)
      : path_(request.path),
        text_(text_of(request, decimal.value_or('.'))),
        layout_(io::find_layout(text_.text, request.is_workbook ? '\t' : delimiter, request)),
        names_(layout_.header.names),
        decimal_(decimal ? io::DecimalMark{*decimal, std::vector<const io::Row*>(names().size())}
                         : io::find_decimal_mark(layout_, request.is_workbook)) {}

  const std::vector<std::string>& names() const { return names_.all(); }
  const std::vector<const io::Row*>& rows() const { return layout_.rows; }

  std::optional<std::size_t> find(const std::string& name) const {
    const std::vector<std::size_t> found = names_.matching(name);
    if (found.size() < 2) return found.empty() ? std::nullopt : std::optional(found[0]);
    const std::string& first = names()[found[0]];
    const std::string& second = names()[found[1]];
    if (first != second) {
      refuse_header(fmt::format("'{}' could be the column '{}' or '{}'. Write the name in full", name,
                                excerpt(first), excerpt(second)));
    }
    refuse_header(fmt::format(
        "{} columns are named '{}'. Rename them, or set header to false and call them c{} and c{}",
        found.size(), excerpt(first), found[0] + 1, found[1] + 1));
  }

  std::size_t position_of(const std::string& name) const {
    if (const std::optional<std::size_t> position = find(name)) return *position;
    refuse_header(fmt::format("there is no column '{}'. {}", name, describe_names()));
  }

  std::string describe_names() const {
    constexpr std::size_t most_listed = 100;
    std::string listed;
    for (std::size_t i = 0; i < std::min(names().size(), most_listed); ++i)
      listed += fmt::format("{}'{}'", i == 0 ? "" : ", ", excerpt(names()[i]));
    const bool garbled =
        std::ranges::any_of(names(), [&](const std::string& name) { return is_garbled(name); });
    return fmt::format(
        "{} {} are {}{}. {}",
        layout_.header.row ? "The names on line" : "There is no header, so the columns from line",
        layout_.header.line, listed, names().size() > most_listed ? " and more" : "",
        garbled ? name_the_encoding
                : "If the header is another line, set skip to the number of lines above it");
  }

  double number(const io::Row& row, std::size_t column) const {
    if (const std::optional<double> value = io::parse_number(row[column], decimal_.mark)) return *value;
    if (io::is_missing(row[column])) return std::numeric_limits<double>::quiet_NaN();
    std::string remedy = "Correct the cell or leave it empty, or leave out the column";
    if (io::is_number(row[column])) {
      remedy = fmt::format("Its decimal mark is not '{}'. Correct the cell, or set decimal", decimal_.mark);
    } else if (is_garbled(row[column])) {
      remedy = name_the_encoding;
    } else if (!io::is_number((*rows()[0])[column]) || io::Census(row).numbers == 0) {
      remedy += ". If the table starts further down, set skip";
    }
    io::refuse_line(path_, row.line,
                    fmt::format("'{}' in column '{}' is not a number. {}", excerpt(row[column]),
                                excerpt(names()[column]), remedy));
  }

  void check_mark(std::size_t column) const {
    const io::Row* row = decimal_.doubtful_rows[column];
    if (!row) return;
    io::refuse_line(
        path_, row->line,
        fmt::format("the mark in '{}' may start a fraction or group thousands. Set decimal to '.' or ','",
                    excerpt((*row)[column])));
  }

  void check_decoded(std::string_view text, std::optional<std::size_t> line = {}) const {
    if (!is_garbled(text)) return;
    io::refuse_line(
        path_, line.value_or(layout_.header.line),
        fmt::format("'{}' has bytes that cannot be decoded. {}", excerpt(text), name_the_encoding));
  }

 private:
  bool is_garbled(std::string_view text) const {
    return text_.has_replacements && text.find(io::replacement) != std::string_view::npos;
  }

  [[noreturn]] void refuse_header(const std::string& problem) const {
    io::refuse_line(path_, layout_.header.line, problem);
  }

  std::string path_;
  io::Text text_;
  io::Layout layout_;
  io::ColumnNames names_;
  io::DecimalMark decimal_;
};

CsvTable::CsvTable(const std::string& path, const CsvOptions& options,
                   const std::vector<std::string>& expected)
    : cells_(std::make_shared<const Cells>(
          io::Request{path, options, expected,
                      io::has_suffix(path, ".xlsx") || io::has_suffix(path, ".xlsm")},
          one_character(options.delimiter, "delimiter", ",;|: \t"),
          one_character(options.decimal, "decimal", ".,"))),
      rows_(cells_->rows().size()) {
  std::iota(rows_.begin(), rows_.end(), 0);
  for (const io::Row* row : cells_->rows()) lines_.push_back(row->line);
}

const std::vector<std::string>& CsvTable::names() const { return cells_->names(); }
const std::vector<std::size_t>& CsvTable::lines() const { return lines_; }
std::string CsvTable::describe_names() const { return cells_->describe_names(); }

std::optional<std::string> CsvTable::find(const std::string& name) const {
  const std::optional<std::size_t> position = cells_->find(name);
  return position ? std::optional(names()[*position]) : std::nullopt;
}

std::vector<std::string> CsvTable::numeric_names() const {
  std::vector<std::string> numeric;
  for (std::size_t i = 0; i < names().size(); ++i) {
    const auto cell = [&](std::size_t row) { return (*cells_->rows()[row])[i]; };
    if (names()[i].empty() || (std::ranges::none_of(rows_, io::is_number, cell) &&
                               !std::ranges::all_of(rows_, io::is_missing, cell)))
      continue;
    cells_->check_decoded(names()[i]);
    numeric.push_back(names()[i]);
  }
  return numeric;
}

Tensor CsvTable::column(const std::string& name) const {
  const std::size_t column = cells_->position_of(name);
  cells_->check_mark(column);
  std::vector<double> values(rows_.size());
  for (std::size_t i = 0; i < values.size(); ++i)
    values[i] = cells_->number(*cells_->rows()[rows_[i]], column);
  return asarray(values);
}

std::vector<std::string> CsvTable::labels(const std::string& name) const {
  const std::size_t column = cells_->position_of(name);
  std::vector<std::string> labels(rows_.size());
  for (std::size_t i = 0; i < labels.size(); ++i) {
    labels[i] = io::unescaped((*cells_->rows()[rows_[i]])[column]);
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
