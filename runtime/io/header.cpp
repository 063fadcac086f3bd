#include <algorithm>

#include "runtime/io/cell.hpp"
#include "runtime/io/column_names.hpp"
#include "runtime/io/layout.hpp"

namespace jacana::io {
namespace {

using Names = std::vector<std::string>;

bool is_bracketed(std::string_view cell) {
  return (cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('(') && cell.ends_with(')'));
}

/// Whether a row lists units. One unit among names may be a name too, as in "t,mV". Single letters count only
/// right under other names.
bool is_units(const Row& row, bool is_adjacent = true) {
  std::size_t letters = 0;
  std::size_t symbols = 0;
  std::size_t others = 0;
  for (std::string_view cell : row.cells) {
    if (cell.starts_with('#')) cell = trim(cell.substr(1));
    if (is_missing(cell) || cell == "1") continue;
    if (is_number(cell)) return false;
    const bool is_known = is_bracketed(cell) || is_unit(cell.substr(0, cell.find(' ')));
    ++(!is_known ? others : cell.size() == 1 ? letters : symbols);
  }
  return others == 0 ? symbols > 0 || (letters > 0 && is_adjacent) : symbols > 0 && symbols + letters > 1;
}

bool is_whole(std::string_view cell) { return !cell.empty() && std::ranges::all_of(cell, is_digit); }

/// Years, or three and more whole numbers at even steps, as the names of columns often are.
bool counts_up(const Row& row) {
  std::vector<double> values;
  for (const std::string_view cell : row.cells) {
    if (!is_number(cell)) continue;
    if (!is_whole(cell)) return false;
    const double value = *parse_number(cell, '.');
    if (!values.empty() && value <= values.back()) return false;
    if (values.size() > 1 && value - values.back() != values[1] - values[0]) return false;
    values.push_back(value);
  }
  return values.size() > 2 || (!values.empty() && values.front() >= 1900 && values.back() <= 2100);
}

/// Names such as "Sample,260,280" or pandas' "0,1" differ from the next row in their label or their numbers.
bool stands_out(const Row& row, const Row& next) {
  if (counts_up(row)) return !counts_up(next);
  if (is_number(row[0])) return row.text == "0,1" && std::ranges::none_of(next.cells, is_whole);
  if (!is_missing(row[0]) && has_digit(row[0]) < has_digit(next[0])) return true;
  return is_whole(row[1]) && is_whole(row[2]) && !has_digit(row[0]) &&
         !(is_whole(next[1]) && is_whole(next[2]));
}

/// As "c2", which is how a column with no name is asked for.
bool is_position(const std::string& name) { return name.starts_with('c') && is_number(name.substr(1)); }

Names split(std::string_view text, char delimiter) {
  const Rows rows(text, delimiter, 1, 1);
  Names names;
  for (std::size_t i = 0, width = rows.all().empty() ? 0 : rows.all()[0].width(); i < width; ++i) {
    const std::string name = unescaped(rows.all()[0][i]);
    // Between spaces, "t (s)" has been cut in two.
    if (delimiter != ' ' || i == 0 || !is_bracketed(name)) names.emplace_back();
    names.back() += names.back().empty() ? name : " " + name;
  }
  return names;
}

/// Between spaces, other signs than '#' start comments too.
bool is_remark(const Row& row, const Pattern& pattern) {
  return row[0].find_first_of(pattern.delimiter == ' ' ? "#%;!/" : "#") == 0;
}

/// The names in a row, without a comment's sign or a label such as "Data:". In a comment or between spaces,
/// names are split in whichever way gives one for each column.
Names names_in(const Row& row, const Pattern& pattern) {
  Names names = split(row.text, pattern.delimiter);
  const bool heads_column = row[0] == "#" && names.size() == pattern.width;
  if (pattern.delimiter != ' ' && (heads_column || !(is_remark(row, pattern) || is_setting(row))))
    return names;
  std::string text(row.text);
  if (is_remark(row, pattern)) text.erase(0, text.find_first_not_of("#%;!/ \t"));
  if (is_setting(row)) text.erase(0, text.find_first_not_of(": \t,;", text.find(':')));
  names = split(text, pattern.delimiter);
  if (pattern.delimiter != ' ' &&
      (names.size() == pattern.width || (names.size() > 1 && pattern.delimiter != '\t')))
    return names;
  for (std::size_t at = 0; (at = text.find("  ", at)) != std::string::npos;) text[at] = '\t';
  for (const char delimiter : {'\t', ',', ' '}) {
    Names other = split(text, delimiter);
    std::erase(other, "");
    if (other.size() == pattern.width) return other;
  }
  return names;
}

/// R's write.table starts each row with a quoted name, a label or a count, in a column that has no name.
bool has_row_names(const Row& header, std::size_t count, const Pattern& pattern) {
  if (count + 1 != pattern.width || header.cells.size() > header.width() || pattern.request->is_workbook)
    return false;
  std::size_t number = 0;
  return std::ranges::all_of(pattern.rows.subspan(pattern.first_typical), [&](const Row& row) {
    if (!pattern.is_data(row) || pattern.is_comment(row)) return true;
    // Between commas, the extra cell may be a fraction.
    const bool is_bare = pattern.delimiter == ','
                             ? pattern.is_labelled() && row[0].find(' ') == std::string::npos
                             : pattern.is_labelled() || row[0] == std::to_string(++number);
    return row.width() == pattern.width && (is_bare || row.text.starts_with('"'));
  });
}

/// The header that row `i` would be.
Header read(std::size_t i, const Pattern& pattern) {
  const Row& row = pattern.rows[i];
  Header line{i, names_in(row, pattern)};
  if (line.names.empty() || has_row_names(row, line.names.size(), pattern))
    line.names.insert(line.names.begin(), "");
  const ColumnNames index(pattern.request->expected.empty() ? Names() : line.names);
  const bool has_numbers = count_cells(row).numbers > 0;
  // "C2" in a row of data is a well.
  for (const std::string& name : pattern.request->expected)
    line.matches += (has_numbers && is_position(name)) || index.matching(name).empty() ? 0 : 1;
  return line;
}

/// Whether a line can be the header: it has an expected name, or else no number, and words over most of the
/// numeric columns.
bool names_columns(const Header& line, const Pattern& pattern) {
  const Row& row = pattern.rows[*line.row];
  const std::size_t count = line.names.size();
  // Between spaces, only their count tells which column a name belongs to.
  if (pattern.delimiter == ' ' &&
      (count < pattern.signature.size() || count > pattern.width || row.text[0] == '@'))
    return false;
  if (line.matches > 0) return std::max(count, row.cells.size()) >= pattern.signature.size();
  const Row above = line.row > 0 && !row.after_gap ? pattern.rows[*line.row - 1] : Row();
  if (std::ranges::any_of(line.names, is_number) || count_cells(row).texts == 0 || is_separator_line(row) ||
      (is_setting(row) && (count != pattern.width || is_setting(above))))
    return false;
  std::vector<std::string_view> cells(line.names.begin(), line.names.end());
  // pandas gives its index no name.
  if (count == pattern.width && count > 1 && cells[0].empty()) cells[0] = "index";
  const std::size_t words = pattern.readings({.cells = cells}).texts;
  // "None" may be a name, but under a row of numbers it is a missing reading.
  const bool is_full = count >= pattern.signature.size() && std::ranges::count(cells, "") == 0 &&
                       count_cells(above).numbers == 0;
  return 2 * words + (is_full ? 1 : 0) > pattern.readings(pattern.typical_row()).numbers;
}

/// Whether a row has a reading, good or bad, or is a whole row whose readings are missing.
bool is_table_row(const Row& row, const Pattern& pattern) {
  const std::size_t texts = pattern.readings(row).texts;
  if (pattern.is_comment(row) || is_separator_line(row) || is_setting(row)) return false;
  if (texts > 0 && (is_units(row) || (pattern.delimiter == ' ' && row.width() > pattern.width))) return false;
  return count_cells(row).numbers > 0 || has_bad_reading(row) ||
         (texts == 0 && row.cells.size() >= pattern.signature.size());
}

/// Chooses among the lines of words that stand above a row of the table, up to the next number. The names
/// that are expected decide. Otherwise units and comments yield, and the fullest line of the last paragraph
/// wins.
Header header_between(std::size_t start, std::size_t end, const Pattern& pattern) {
  const std::span<const Row> rows = pattern.rows;
  const auto has_number = [&](const Row& row) {
    return count_cells(row).numbers > 0 && !pattern.is_comment(row) && !is_units(row);
  };
  std::size_t top = end;
  // Rows with gaps or faults may come before the first usual one.
  const auto is_faulty = [&](const Row& row) {
    return is_table_row(row, pattern) ||
           (row.width() > 1 && !row[0].empty() && count_cells(row).texts == 1 && !is_setting(row));
  };
  while (top > start && (is_faulty(rows[top - 1]) || pattern.is_comment(rows[top - 1]))) --top;
  while (top > start && !has_number(rows[top - 1])) --top;
  // Oscilloscopes number their channels, above the units.
  if (top > start && top < end && rows[top - 1][1] == "1" && rows[top - 1][2].size() < 2 &&
      rows[top - 1].width() == pattern.width && is_units(rows[top]))
    return read(top - 1, pattern);
  const auto is_moved_comment = [](std::string_view cell) {
    return cell.starts_with("# ") && !cell.starts_with("# of");
  };
  Header best;
  std::tuple<std::ptrdiff_t, bool, bool, std::size_t, std::size_t> highest;
  const Row* rival = nullptr;
  bool under_units = false;
  for (std::size_t i = top, paragraph = 0; i <= end; ++i) {
    const Row& row = rows[i];
    const bool is_plain = !is_remark(row, pattern) && std::ranges::none_of(row.cells, is_moved_comment) &&
                          count_cells(row).numbers == 0;
    under_units = (under_units && !row.after_gap) ||
                  (best.row && row.width() >= std::min<std::size_t>(pattern.width, 2) &&
                   is_units(row, !row.after_gap && starts_with_hash(row) == starts_with_hash(rows[i - 1])));
    const Header line = read(i, pattern);
    const bool is_names = names_columns(line, pattern);
    paragraph += row.after_gap || !is_plain || !is_names ? 1 : 0;
    if (!is_names) continue;
    if (i == 0 && is_plain && pattern.request->options.skip) return line;
    const auto rank = std::tuple(line.matches - (under_units ? 1 : 0), !under_units, is_plain,
                                 is_plain && under_units ? 0 : paragraph,
                                 line.names.size() - std::ranges::count_if(line.names, is_missing));
    if (best.row && rank <= highest) {
      rival = rank == highest && row.text != rows[*best.row].text ? &row : rival;
    } else {
      std::tie(best, highest, rival) = std::tuple(line, rank, nullptr);
    }
  }
  if (!rival || best.matches > 0 || pattern.request->options.header) return best;
  const std::size_t line = rows[*best.row].line;
  pattern.request->refuse(
      *rival,
      "could be the header, and so could line {}. Set skip to {} for this line, or to {} for that one", line,
      rival->line - 1, line - 1);
}

/// Settings such as "Rate,5" or a title such as "Run 7 of 12" may have the signature of the table below them.
Header header_of_words(const Pattern& pattern) {
  const std::span<const Row> rows = pattern.rows;
  Header best = header_between(0, pattern.first_typical, pattern);
  if (!(pattern.is_labelled() || pattern.is_wordy(pattern.typical_row())) || pattern.request->options.skip)
    return best;
  for (std::size_t i = pattern.first_typical + 1, start = i; i < rows.size(); ++i) {
    if (signature_of(rows[i]) != pattern.signature) continue;
    const Header next = start < i ? header_between(start, i, pattern) : Header();
    start = i + 1;
    if (!next.row || next.row == i) continue;
    const Row& names = rows[*next.row];
    const bool is_apart = names.after_gap || has_digit(names[0]) < has_digit(rows[i][0]);
    if (next.matches > best.matches || (is_apart && !best.row && !starts_with_hash(names))) best = next;
  }
  return best;
}

/// With no line of words above them, the first numbers could be names too.
Header header_of_numbers(const Pattern& pattern) {
  const std::span<const Row> rows = pattern.rows;
  const Request& request = *pattern.request;
  std::size_t top = pattern.first_typical;
  for (std::size_t i = top; i-- > 0;) {
    if (pattern.is_comment(rows[i])) continue;
    const bool is_joined = !rows[i + 1].after_gap ||
                           (pattern.is_data(rows[i]) && rows[i].cells.size() >= pattern.signature.size() &&
                            (!is_pair(rows[i]) || has_digit(rows[i][0])));
    if (!is_joined || !is_table_row(rows[i], pattern) ||
        (rows[i].width() == 1 && count_cells(rows[i]).texts > 0))
      break;
    top = i;
  }
  const Row& row = rows[top];
  const std::size_t texts = pattern.readings(row).texts;
  // The grid of a well plate has nothing in its corner.
  const bool has_names = counts_up(row) ? texts > 0 || row[0].empty() || row[0] == "<>" : texts > 1;
  if (request.options.header.value_or(has_names && !has_bad_reading(row))) return read(top, pattern);
  const bool is_odd = top + 1 < rows.size() && stands_out(row, rows[top + 1]) &&
                      std::ranges::none_of(request.expected, is_position);
  const bool is_apart = pattern.is_labelled() && top + 1 < rows.size() && rows[top + 1].after_gap &&
                        has_digit(row[0]) != has_digit(rows[top + 1][0]);
  if (!request.options.header &&
      (is_odd || is_apart || texts > 0 || row.cells.size() < pattern.signature.size()))
    request.refuse(row, "could be names, data or a note. Set header to true or false, or skip to {}",
                   row.line);
  Header header{.first_data = top};
  for (std::size_t i = 1; i <= pattern.width; ++i) header.names.push_back(fmt::format("c{}", i));
  return header;
}

/// Whether a row above the header looks like data, and not like a title or a setting.
bool is_stray(const Row& row, const Pattern& pattern) {
  const auto [numbers, texts] = count_cells(row);
  if (pattern.is_comment(row) || is_setting(row)) return false;
  if (texts == 0) return numbers > 1 || (numbers == 1 && row.cells.size() > 1 && !(&row)[1].after_gap);
  if (row.width() == 1)
    return has_bad_reading(row) && row[0].find_first_not_of("0123456789+-.,;|eE \t") == std::string::npos;
  return signature_of(row) == pattern.signature && !pattern.is_wordy(row);
}

}  // namespace

Header find_header(const Pattern& pattern) {
  const std::span<const Row> rows = pattern.rows;
  const Request& request = *pattern.request;
  Header header = request.options.header == false ? Header() : header_of_words(pattern);
  if (!header.row) header = header_of_numbers(pattern);
  if (header.row) {
    const Row& names = *std::ranges::find(rows, rows[*header.row].text, &Row::text);
    if (header.names.size() > 1 && header.names[0].empty() && !names[0].empty() &&
        pattern.signature.size() < pattern.width && !pattern.typical_row().text.starts_with('"'))
      request.refuse(
          names,
          "names one column too few, which could be the first or the last. Name it, or set header to false");
    // Units and other words follow the names, up to a row with a reading or a label such as "A1".
    const auto starts_data = [&](const Row& row) {
      if (pattern.is_comment(row)) return pattern.is_data(row);
      const bool has_label =
          pattern.is_labelled() && row.cells.size() >= pattern.signature.size() && has_digit(row[0]);
      return &row == &pattern.typical_row() || is_table_row(row, pattern) ||
             ((has_label || count_cells(row).numbers > 0) && !is_units(row) && !is_setting(row));
    };
    header.row = &names - rows.data();
    header.first_data = std::ranges::find_if(rows.subspan(*header.row + 1), starts_data) - rows.begin();
  }
  const std::size_t top = header.row.value_or(header.first_data);
  header.line = rows[top].line;
  for (const Row& row : rows.first(top)) {
    if (is_stray(row, pattern))
      request.refuse(row, "is a row of numbers above the table at line {}. Set skip to {} to leave it out",
                     header.line, header.line - 1);
  }
  return header;
}

}  // namespace jacana::io
