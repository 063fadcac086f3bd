#include "runtime/io/records.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <string>

#include "runtime/io/cell.hpp"

namespace jacana::io {
namespace {

/// The header must be among this many records.
constexpr std::size_t sample_size = 1000;

bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

/// A spreadsheet's errors start with '#' too, in any language: "#N/A", "#DIV/0!", "#WERT!". So do the marks
/// that it shows for a number that is too wide.
bool starts_comment(std::string_view line, char delimiter) {
  if (!line.starts_with('#')) return false;
  const std::string_view rest = line.substr(0, line.find('\n'));
  const std::string_view cell = trim(rest.substr(0, rest.find(delimiter)));
  const bool capitals = cell.find_first_not_of("#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0!?") == std::string_view::npos;
  if (capitals && cell.size() > 3 && (cell.ends_with('!') || cell.ends_with('?'))) return false;
  if (cell.starts_with("#N/A") || is_missing(cell)) return false;
  const bool too_wide = cell.size() > 3 && cell.find_first_not_of('#') == std::string_view::npos;
  return !too_wide || delimiter == ' ' || std::ranges::none_of(rest, is_digit);
}

bool is_unit_symbol(std::string_view symbol) {
  constexpr std::array prefixes = {"", "p", "n", "u", "\u00b5", "\u03bc", "m", "c", "h", "k", "M", "G"};
  constexpr std::array units = {"s",       "sec", "min",    "h",   "m",   "g",    "A",      "V",
                                "W",       "J",   "N",      "K",   "C",   "F",    "T",      "L",
                                "l",       "M",   "Hz",     "Pa",  "eV",  "mol",  "bar",    "psi",
                                "Ohm",     "ohm", "\u03a9", "rad", "deg", "degC", "\u00b0", "\u00b0C",
                                "\u00b0F", "%",   "dB",     "rpm", "ppm", "a.u.", "counts"};
  constexpr std::array words = {"seconds", "minutes", "hours", "days",  "meters",
                                "metres",  "volts",   "amps",  "grams", "degrees"};
  if (std::ranges::count(words, symbol) > 0) return true;
  for (const std::string_view power : {"^2", "^3", "^-1", "\u00b2", "\u00b3"}) {
    if (symbol.ends_with(power)) symbol.remove_suffix(power.size());
  }
  return std::ranges::any_of(prefixes, [&](std::string_view prefix) {
    return symbol.starts_with(prefix) && std::ranges::count(units, symbol.substr(prefix.size())) > 0;
  });
}

bool could_be_header(const Record& record, std::size_t width) {
  return record.width() >= width && !record.has_number() && !is_units(record) &&
         !std::ranges::all_of(record.cells, is_missing);
}

std::size_t usual_width(const std::vector<Record>& records) {
  std::map<std::size_t, std::size_t> counts;
  for (const Record& record : records) {
    if (!record.comment && record.has_number()) ++counts[record.width()];
  }
  const auto most = std::max_element(counts.rbegin(), counts.rend(),
                                     [](const auto& a, const auto& b) { return a.second < b.second; });
  return most == counts.rend() ? 0 : most->first;
}

/// Whether each column has a number anywhere.
std::vector<bool> numeric_columns(const std::vector<Record>& records) {
  std::vector<bool> numeric;
  for (const Record& record : records) {
    if (record.comment) continue;
    numeric.resize(std::max(numeric.size(), record.cells.size()));
    for (std::size_t i = 0; i < record.cells.size(); ++i)
      numeric[i] = numeric[i] || is_number(record.cells[i]);
  }
  return numeric;
}

/// A row such as "2024-01-01,NA" has no number either, but its text is in the other columns.
bool names_numbers(const Record& record, const std::vector<bool>& numeric) {
  for (std::size_t i = 0; i < std::min(record.cells.size(), numeric.size()); ++i) {
    // Spelled so, it is sodium.
    if (numeric[i] && (!is_missing(record.cells[i]) || record.cells[i] == "Na")) return true;
  }
  return false;
}

/// Whether a later line of names is the better header.
bool replaces(const Record& later, const Record& header, const std::vector<bool>& numeric) {
  if (later.comment) return header.comment && names_numbers(later, numeric);
  // pandas gives its index no name.
  return names_numbers(later, numeric) || (header.comment && later.cells[0].empty());
}

/// Settings such as "Rate,5" look like a table of their own if the real one has two columns too. The real one
/// is known by its first column, which holds numbers throughout.
const Record* header_after_settings(const std::vector<Record>& records, std::size_t width) {
  const Record* header = nullptr;
  bool in_table = false;
  for (const Record& record : records) {
    if (record.comment || is_units(record) || (header && is_bare_units(record, *header))) continue;
    if (is_number(record.cells[0])) {
      in_table = true;
    } else if (!in_table) {
      const bool names = could_be_header(record, width) && std::ranges::none_of(record.cells, is_missing);
      header = names ? &record : nullptr;
    } else if (record.has_number() && !is_missing(record.cells[0])) {
      return nullptr;
    }
  }
  return in_table ? header : nullptr;
}

/// The last line of names before the numbers start. A comment serves if there is no other, and after that a
/// line that starts with a name and goes on with numbers, such as years.
const Record* find_header(const std::vector<Record>& records) {
  const std::size_t width = usual_width(records);
  const std::vector<bool> numeric = numeric_columns(records);
  const Record* header = nullptr;
  const Record* labelled = nullptr;
  for (const Record& record : records) {
    if (header && is_bare_units(record, *header)) continue;
    if (could_be_header(record, width)) {
      if (!header || replaces(record, *header, numeric)) header = &record;
    } else if (!record.comment && record.has_number() && record.width() >= width) {
      if (header && !header->comment) {
        const Record* later = width == 2 ? header_after_settings(records, width) : nullptr;
        return later && later->cells != header->cells ? later : header;
      }
      if (is_number(record.cells[0])) return labelled && !header ? labelled : header;
      // It may also be a note above the table, such as "Samples,14".
      if (!is_missing(record.cells[0])) labelled = &record;
    }
  }
  return width == 0 ? nullptr : header;
}

/// How many digits under the header are in cells that read as numbers.
std::size_t score(const std::vector<Record>& records, const Record& header) {
  std::size_t digits = 0;
  for (const Record& record : records) {
    if (record.line <= header.line || record.comment || record.width() > header.cells.size()) continue;
    for (const std::string_view cell : record.cells) {
      if (is_number(cell)) digits += std::ranges::count_if(cell, is_digit);
    }
  }
  return digits;
}

bool is_bracketed(std::string_view cell) {
  const bool enclosed =
      (cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('(') && cell.ends_with(')'));
  return enclosed && !is_number(cell.substr(1, cell.size() - 2));
}

bool is_rule(std::string_view cell) {
  return cell.size() > 2 && cell.find_first_not_of("-=:") == std::string_view::npos;
}

/// As in "1.5 2", where tabs and spaces are mixed.
bool holds_several_numbers(std::string_view cell) {
  Record words;
  return !is_number(cell) && RecordReader(cell, ' ').next(words) &&
         std::ranges::all_of(words.cells, is_number);
}

/// Whether the delimiter suits most rows. Spaces within its cells then separate nothing, however many digits
/// that would set free from names such as "Lab 2".
bool is_complete(const std::vector<Record>& records, const Record& header) {
  const std::size_t width = header.width();
  std::optional<std::int64_t> votes;
  for (const Record& record : records) {
    if (record.line <= header.line || record.comment) continue;
    const bool fits = record.cells.size() >= width && record.width() <= width && !record.unclosed &&
                      std::ranges::none_of(record.cells, holds_several_numbers);
    // What was taken for the header is a title, and this is the real one.
    if (!fits && !votes && !record.has_number()) return false;
    votes = votes.value_or(0) + (fits ? 1 : -1);
  }
  const bool has_names = !header.has_number() && std::ranges::none_of(header.cells, holds_several_numbers);
  return width > 1 && has_names && votes >= 0;
}

/// Between spaces, "t (s)" has been cut in two.
Record with_units_attached(Record header, std::size_t width) {
  std::vector<std::string_view> names;
  for (const std::string_view cell : header.cells) {
    if (!names.empty() && is_bracketed(cell)) {
      names.back() = {names.back().begin(), cell.end()};
    } else if (!cell.empty()) {
      names.push_back(cell);
    }
  }
  if (names.size() == width) header.cells = names;
  return header;
}

}  // namespace

std::size_t Record::width() const {
  std::size_t count = cells.size();
  while (count > 0 && cells[count - 1].empty()) --count;
  return count;
}

bool Record::has_number() const { return std::ranges::any_of(cells, is_number); }

bool RecordReader::next(Record& record) {
  record.after_gap = false;
  while (!text_.empty()) {
    read_line(record);
    if (record.width() > 0 || record.unclosed) return true;
    record.after_gap = true;
  }
  return false;
}

void RecordReader::skip_blanks() {
  while (text_.starts_with(' ') || (delimiter_ != '\t' && text_.starts_with('\t'))) text_.remove_prefix(1);
}

void RecordReader::read_line(Record& record) {
  record.line = line_++;
  record.cells.clear();
  record.unclosed = false;
  skip_blanks();
  record.comment = starts_comment(text_, delimiter_);
  if (record.comment) text_.remove_prefix(1);
  for (char end = delimiter_; end != '\n';) {
    record.cells.push_back(trim(read_cell(record)));
    end = text_.empty() ? '\n' : text_[0];
    text_.remove_prefix(text_.empty() ? 0 : 1);
  }
}

std::string_view RecordReader::read_cell(Record& record) {
  skip_blanks();
  std::optional<std::string_view> quoted;
  if (text_.starts_with('"') && !record.comment) {
    std::size_t close = text_.find('"', 1);
    while (close != std::string_view::npos && text_.substr(close, 2) == "\"\"")
      close = text_.find('"', close + 2);
    if (close == std::string_view::npos) {
      record.unclosed = true;
    } else {
      quoted = text_.substr(1, close - 1);
      line_ += std::ranges::count(*quoted, '\n');
      text_.remove_prefix(close + 1);
    }
  }
  const auto ends_cell = [&](char letter) {
    return letter == '\n' || letter == delimiter_ || (delimiter_ == ' ' && letter == '\t');
  };
  const std::string_view bare(text_.begin(), std::ranges::find_if(text_, ends_cell));
  text_.remove_prefix(bare.size());
  if (quoted && !trim(bare).empty()) record.unclosed = true;
  return quoted.value_or(bare);
}

std::optional<Layout> find_layout(std::string_view text, std::optional<char> delimiter) {
  std::optional<Layout> best;
  std::size_t best_score = 0;
  bool complete = false;
  for (const char candidate : delimiter ? std::string(1, *delimiter) : ",\t;| ") {
    if (candidate == ' ' && complete) break;
    RecordReader reader(text, candidate);
    std::vector<Record> records;
    for (Record record; records.size() < sample_size && reader.next(record);) records.push_back(record);
    const Record* header = find_header(records);
    const std::size_t points = header ? score(records, *header) : 0;
    if (points <= best_score) continue;
    best = Layout{candidate, candidate == ' ' ? with_units_attached(*header, usual_width(records)) : *header};
    complete = is_complete(records, *header);
    best_score = points;
  }
  return best;
}

bool is_unit(std::string_view cell) {
  const std::size_t slash = cell.find('/');
  return (cell.starts_with("1/") || is_unit_symbol(cell.substr(0, slash))) &&
         (slash == std::string_view::npos || is_unit_symbol(cell.substr(slash + 1)));
}

bool is_units(const Record& record) {
  return std::ranges::all_of(record.cells, [](std::string_view cell) {
    return cell.empty() || is_bracketed(cell) || is_rule(cell);
  });
}

bool is_bare_units(const Record& record, const Record& header) {
  return record.line == header.line + 1 && !header.comment && std::ranges::any_of(record.cells, is_unit) &&
         std::ranges::all_of(record.cells,
                             [](std::string_view cell) { return is_missing(cell) || is_unit(cell); });
}

}  // namespace jacana::io
