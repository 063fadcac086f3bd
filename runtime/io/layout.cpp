#include "runtime/io/layout.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "runtime/io/cell.hpp"

namespace jacana::io {
namespace {

/// The table must start within this many rows.
constexpr std::size_t sample_size = 1000;

/// The start of a text, as one delimiter splits it.
struct Reading {
  Reading(std::string_view text, char delimiter, const Request& request)
      : delimiter(delimiter),
        rows(text, delimiter, request.options.skip.value_or(0) + 1, sample_size),
        sample(request.options.skip ? first_table(rows.all()) : rows.all()),
        pattern(sample) {}

  static std::span<const Row> first_table(std::span<const Row> all) {
    const auto start = std::ranges::find_if(
        all, [](const Row& row) { return Census(row).numbers > 0 && !is_pair(row) && !is_hashed(row); });
    const auto is_break = [](const Row& row) {
      return row.after_gap && !is_hashed(row) && Census(row).numbers == 0;
    };
    return {all.begin(), std::find_if(start == all.end() ? start : start + 1, all.end(), is_break)};
  }

  const Row& anchor() const { return sample[pattern.anchor()]; }

  const Row* row_at(std::size_t line) const {
    const auto row = std::ranges::find(sample, line, &Row::line);
    return row == sample.end() ? nullptr : &*row;
  }

  /// Whether it cuts this line into cells, and leaves no numbers together.
  bool splits(std::size_t line) const {
    const Row* row = row_at(line);
    const auto ends_in_numbers = [](std::string_view cell) {
      const std::size_t last = cell.rfind(' ');
      return last != std::string_view::npos &&
             holds_several_numbers(cell.substr(cell.rfind(' ', last - 1) + 1));
    };
    return row && std::ranges::none_of(row->cells, ends_in_numbers) && row->width() > 1 &&
           Census(*row).numbers > 0 && std::ranges::none_of(row->cells, holds_several_numbers);
  }

  /// Between commas, "1,05" is more likely a fraction.
  bool may_cut_fractions() const {
    const auto rows = sample.subspan(pattern.anchor());
    const auto is_padded = [](const Row& row) {
      return row[1].size() > 1 && row[1][0] == '0' && is_digit(row[1][1]);
    };
    return delimiter == ',' && std::ranges::any_of(rows, is_padded) &&
           std::ranges::all_of(rows, [](const Row& row) {
             return Census(row).numbers == 0 || is_number(trim(row.text.substr(0, row.text.find('\n'))));
           });
  }

  /// If it has one that names every column, and by no number.
  std::optional<Header> fitting_header(const Request& request) const {
    try {
      Header header = find_header(sample, pattern, delimiter, request);
      return header.fits && Census(sample[*header.row]).numbers == 0 ? std::optional(std::move(header))
                                                                     : std::nullopt;
    } catch (const ValueError&) {
      return std::nullopt;
    }
  }

  char delimiter;
  Rows rows;
  std::span<const Row> sample;
  Pattern pattern;
};

/// Whether spaces that would free more digits only stand within labels, dates and prose.
bool is_prose(const Reading& spaces, const Reading& other, const Request& request) {
  const std::optional<Header> header = spaces.fitting_header(request);
  const bool has_decimal_commas = other.delimiter == ',' && header &&
                                  spaces.sample[*header->row].text.find(',') == std::string_view::npos;
  if (other.splits(spaces.anchor().line)) return !has_decimal_commas;
  // Further down, the other delimiter may find a table with a line of names.
  const std::optional<Header> names = other.fitting_header(request);
  if (Census(spaces.anchor()).texts == 0 || !names || !other.splits(other.anchor().line)) return false;
  const Row* row = spaces.row_at(names->line);
  return !row || !(is_hashed(*row) || spaces.pattern.is_data(*row));
}

/// The one that frees the most digits, unless only another gives the same rows a header.
const Reading& best_of(const std::vector<std::unique_ptr<const Reading>>& readings, const Request& request) {
  const Reading* best = readings[0].get();
  for (const auto& reading : readings) {
    const bool is_better = reading->pattern.score() > best->pattern.score();
    if (is_better && (reading->delimiter != ' ' || !is_prose(*reading, *best, request))) best = reading.get();
  }
  if (readings.size() == 1 || best->fitting_header(request)) return *best;
  bool in_doubt = best->may_cut_fractions();
  for (const auto& other : readings) {
    if (other->anchor().line > best->anchor().line || 2 * other->pattern.score() < best->pattern.score())
      continue;
    const std::optional<Header> header = other->fitting_header(request);
    const auto is_unsplit = [&](const std::string& name) {
      return best->delimiter != ' ' && name.find(best->delimiter) != std::string::npos;
    };
    if (!header || std::ranges::any_of(header->names, is_unsplit)) continue;
    if (header->names.size() > 1 || header->row == 0 || best->pattern.reach() == 1) return *other;
    in_doubt = true;
  }
  if (in_doubt) {
    refuse_line(request.path, best->anchor().line,
                fmt::format("'{}' could be one number or two. Set delimiter to ';' or ','",
                            excerpt(best->anchor().text)));
  }
  return *best;
}

/// In some languages, as the first or last word of a label.
bool mentions_summary(std::string_view cell) {
  constexpr std::string_view words =
      " total totals totale totaal subtotal sum summe somme suma summa gesamt razem mean average avg mittel "
      "mittelwert gemiddelde moyenne media promedio \u0418\u0442\u043e\u0433\u043e \u5408\u8ba1 \u5408\u8a08 "
      "\u5e73\u5747 ";
  constexpr std::string_view gaps = " .:(";
  const auto is_listed = [&](std::string_view word) {
    std::string key = fmt::format(" {} ", word);
    for (char& sign : key) sign = sign >= 'A' && sign <= 'Z' ? static_cast<char>(sign - 'A' + 'a') : sign;
    return words.find(key) != std::string_view::npos;
  };
  return is_listed(cell.substr(0, cell.find_first_of(gaps))) ||
         is_listed(cell.substr(cell.find_last_of(gaps) + 1));
}

/// Takes the rows of data from those under the header.
class Body {
 public:
  Body(Layout& layout, const Reading& reading, const Request& request)
      : layout_(layout),
        pattern_(reading.pattern),
        usual_(reading.anchor()),
        request_(request),
        all_(layout.storage->all()) {}

  void read() {
    const Header& header = layout_.header;
    const auto head = all_.first(header.first_data).subspan(header.row.value_or(header.first_data));
    const Row* note = nullptr;
    const Row* names = nullptr;
    for (const Row& row : all_.subspan(header.first_data)) {
      if (is_hashed(row) && !is_hashed_data(row)) continue;
      const bool has_number = is_number(row[pattern_.columns()[0]]);
      const auto is_repeated = [&](const Row& above) { return std::ranges::equal(above.cells, row.cells); };
      const bool repeats =
          !has_number && std::ranges::any_of(head.first(std::min<std::size_t>(head.size(), 8)), is_repeated);
      if (!note && (repeats || (is_rule(row) && !is_missing(row[0])))) continue;
      if (!note && !has_number && !layout_.rows.empty() && starts_notes(row)) note = &row;
      if (!note) {
        add(row);
      } else if (!is_table_row(row)) {
        if (Census(row).numbers == 0 && row.width() >= std::min<std::size_t>(pattern_.reach(), 2))
          names = &row;
      } else if (request_.options.skip && names && note->after_gap) {
        break;
      } else {
        refuse_interruption(*note, names);
      }
    }
    // An end marker, where the first column holds labels.
    while (pattern_.starts_with_label() && !layout_.rows.empty() && layout_.rows.back()->cells.size() == 1 &&
           Census(*layout_.rows.back()).numbers == 0)
      layout_.rows.pop_back();
    if (layout_.delimiter == ' ') check_short_rows();
    check_summaries();
  }

 private:
  /// Only a table whose rows start with labels has any.
  bool is_hashed_data(const Row& row) const {
    if (pattern_.has_numbered_label(row)) return true;
    if (!pattern_.starts_with_label() || !pattern_.is_data(row) || row.text.starts_with("# ") ||
        row[0] == "#")
      return false;
    if (is_hashed(usual_)) return true;
    refuse(
        row,
        "could be a comment or a row of data. Put a space after the # of a comment, or quotes round a label");
  }

  bool starts_notes(const Row& row) const {
    if (is_censored(row) || is_missing(row[0]) || std::ranges::any_of(row.cells, holds_several_numbers))
      return false;
    const Census found = pattern_.census(row);
    const bool is_marker = !pattern_.starts_with_label() || row.text.find_first_of("[<>*=") == 0;
    if (row.width() == 1) return row.after_gap || is_marker;
    if (layout_.delimiter == ' ' && found.numbers == 0 && found.texts > 0) return true;
    return is_setting(row) || (row.after_gap && found.texts > found.numbers);
  }

  bool is_table_row(const Row& row) const {
    const Census census(row);
    return !is_setting(row) && ((pattern_.is_data(row) && (!is_pair(row) || is_pair(usual_))) ||
                                (census.numbers > 1 && census.texts == 0));
  }

  [[noreturn]] void refuse_interruption(const Row& note, const Row* names) const {
    if (!names || !note.after_gap)
      refuse(note, "interrupts the table. Start the line with '# ' to pass over it");
    refuse(note, fmt::format("starts a second table. Set skip to {} for the first, or to {} for this one",
                             layout_.header.line - 1, names->line - 1));
  }

  void add(const Row& row) {
    const std::vector<std::string>& names = layout_.header.names;
    const std::size_t cells =
        layout_.header.row ? std::max(names.size(), all_[*layout_.header.row].cells.size()) : names.size();
    if (row.width() > names.size() && row.cells.size() > cells && !request_.is_workbook &&
        !ends_in_remark(row)) {
      refuse(row, fmt::format(
                      "has {} cells, but line {} has {}. Correct the line, or set delimiter, header or skip",
                      row.width(), layout_.header.line, names.size()));
    }
    layout_.rows.push_back(&row);
  }

  /// Then its extra cells have moved no number to another column.
  bool ends_in_remark(const Row& row) const {
    const Row named{.cells = row.cells.first(layout_.header.names.size())};
    const bool has_remark = layout_.delimiter == ' ' || Census(row).numbers == Census(named).numbers;
    return has_remark && pattern_.is_usual(named) && !is_number(row[named.cells.size()]);
  }

  /// Between spaces, a short row lacks its last cells only if the others stand as they do in a full row.
  void check_short_rows() const {
    const Row* full = &usual_;
    for (const Row* row : layout_.rows) {
      const bool is_wider = row->width() > full->width() && row->width() <= layout_.header.names.size();
      if (is_wider && is_number(row->cells.back())) full = row;
    }
    // The gap before a cell, and where the cell starts and ends.
    const auto place = [](const Row& row, std::size_t i) {
      const char* line = row.text.data() - row.indent;
      const char* before = i == 0 ? line : std::to_address(row[i - 1].end());
      return std::array{row[i].data() - before, row[i].data() - line, std::to_address(row[i].end()) - line};
    };
    const std::size_t reach = full == &usual_ ? pattern_.reach() : full->width();
    for (const Row* row : layout_.rows) {
      for (std::size_t i = 0; row->width() < reach && i < row->width(); ++i) {
        const auto own = place(*row, i);
        const auto usual = place(*full, i);
        if (is_number((*row)[i]) == is_number((*full)[i]) &&
            (own[0] == usual[0] || own[1] == usual[1] || own[2] == usual[2]))
          continue;
        refuse(*row, "lacks a cell, and spaces do not show which. Write NA in its place");
      }
    }
  }

  /// A total needs a label: a series of standards may add up by itself.
  void check_summaries() const {
    // Counts, deviations and extremes may follow the first row of statistics.
    constexpr std::size_t most_statistics = 8;
    const std::vector<const Row*>& rows = layout_.rows;
    for (std::size_t i = 0; i < rows.size();
         i = i == 0 && rows.size() > most_statistics ? rows.size() - most_statistics : i + 1) {
      const std::size_t column =
          std::ranges::find_if(rows[i]->cells, mentions_summary) - rows[i]->cells.begin();
      if (column == rows[i]->cells.size()) continue;
      const auto others = i == 0 ? std::span(rows).subspan(1) : std::span(rows).first(i);
      // A word that other rows have too, such as the rating "average", is a category.
      if (std::ranges::any_of(others, [&](const Row* row) { return mentions_summary((*row)[column]); }))
        continue;
      const auto is_label = [&](const char* word) { return equal_ignoring_case((*rows[i])[0], word); };
      const bool is_plain = i + 1 == rows.size() &&
                            std::ranges::any_of(std::array{"total", "sum", "mean", "average"}, is_label);
      if (is_plain || sums_up(*rows[i], others))
        refuse(*rows[i],
               "looks like a row of totals or means, not of data. Remove it and any like it, or start them "
               "with '# '");
    }
  }

  /// Most of its numbers are the others' sum or mean, as rounded for show.
  bool sums_up(const Row& row, std::span<const Row* const> others) const {
    const auto agreeing = [&](char mark) {
      return std::ranges::count_if(pattern_.columns(), [&](std::size_t column) {
        const std::optional<double> value = parse_number(row[column], mark);
        double total = 0;
        double count = 0;
        for (const Row* other : others.first(value ? others.size() : 0)) {
          const std::optional<double> term = parse_number((*other)[column], mark);
          total += term.value_or(0);
          count += term ? 1 : 0;
        }
        const auto is_near = [&](double exact) { return std::abs(*value - exact) <= 5e-3 * std::abs(exact); };
        return count > 1 && (is_near(total) || is_near(total / count));
      });
    };
    return std::cmp_greater(2 * std::max(agreeing('.'), agreeing(',')), pattern_.census(row).numbers);
  }

  [[noreturn]] void refuse(const Row& row, const std::string& problem) const {
    refuse_line(request_.path, row.line, fmt::format("'{}' {}", excerpt(row.text), problem));
  }

  Layout& layout_;
  const Pattern& pattern_;
  const Row& usual_;
  const Request& request_;
  std::span<const Row> all_;
};

}  // namespace

Layout find_layout(std::string_view text, std::optional<char> delimiter, const Request& request) {
  const std::int64_t skip = request.options.skip.value_or(0);
  if (skip < 0) throw ValueError(fmt::format("skip is {}, but must be a count of lines.", skip));
  for (std::int64_t line = 0; line < skip && !text.empty(); ++line)
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  std::vector<std::unique_ptr<const Reading>> readings;
  for (const char candidate : delimiter ? std::string(1, *delimiter) : ",\t;| ") {
    if (text.empty()) break;
    readings.push_back(std::make_unique<const Reading>(text, candidate, request));
    if (readings.back()->pattern.columns().empty()) readings.pop_back();
  }
  if (readings.empty()) {
    throw ValueError(fmt::format(
        "'{}' has no table: there is no row of numbers in the first {} lines{}. Check delimiter and skip.",
        request.path, sample_size, skip > 0 ? " after those skipped" : ""));
  }
  const Reading& best = best_of(readings, request);
  Layout layout{best.delimiter, find_header(best.sample, best.pattern, best.delimiter, request),
                std::make_unique<const Rows>(text, best.delimiter, skip + 1)};
  Body(layout, best, request).read();
  return layout;
}

}  // namespace jacana::io
