#include "runtime/io/header.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/io/cell.hpp"
#include "runtime/io/column_names.hpp"

namespace jacana::io {
namespace {

using Names = std::vector<std::string>;

bool is_bracketed(std::string_view cell) {
  return (cell.starts_with('[') && cell.ends_with(']')) || (cell.starts_with('(') && cell.ends_with(')'));
}

/// One common unit among names may be a name too, as in "t,V".
bool is_units(const Row& row) {
  std::size_t units = 0;
  std::size_t others = 0;
  for (const std::string_view cell : row.cells) {
    if (is_missing(cell) || cell == "1") continue;
    if (is_number(cell)) return false;
    ++(is_bracketed(cell) || is_unit(cell.substr(0, cell.find(' '))) ? units : others);
  }
  return units > std::min<std::size_t>(others, 1);
}

/// Years, or three and more whole numbers at even steps, as the names of columns often are.
bool counts_up(const Row& row) {
  std::vector<double> values;
  for (const std::string_view cell : row.cells) {
    if (!is_number(cell)) continue;
    if (!std::ranges::all_of(cell, is_digit)) return false;
    values.push_back(*parse_number(cell, '.'));
    const std::size_t last = values.size() - 1;
    if (last > 0 && (values[1] <= values[0] || values[last] - values[last - 1] != values[1] - values[0]))
      return false;
  }
  return values.size() > 2 || (!values.empty() && values.front() >= 1900 && values.back() <= 2100);
}

/// Among labelled rows, one such as "Sample,260,280" stands out by its label or its whole numbers.
bool stands_out(const Row& row, const Row& next) {
  const auto kind = [](const Row& own) {
    const auto is_whole = [](std::string_view cell) { return std::ranges::all_of(cell, is_digit); };
    return std::pair(std::ranges::any_of(own[0], is_digit),
                     !std::ranges::all_of(own.cells.subspan(1), is_whole));
  };
  return !is_number(row[0]) && Census(row).numbers > 1 &&
         (kind(row).first < kind(next).first || kind(row).second < kind(next).second);
}

/// As "c2", which is how a column with no name is asked for.
bool is_position(const std::string& name) { return name.starts_with('c') && is_number(name.substr(1)); }

Names split(std::string_view text, char delimiter) {
  const Rows rows(text, delimiter, 1, 1);
  Names names;
  for (const Row& row : rows.all()) {
    for (const std::string_view cell : row.cells.first(row.width())) {
      // Between spaces, "t (s)" has been cut in two.
      if (delimiter == ' ' && !names.empty() && is_bracketed(cell)) {
        names.back().append(" ").append(cell);
      } else {
        names.push_back(unescaped(cell));
      }
    }
  }
  return names;
}

/// For names with single spaces within them, and more between them.
Names split_at_wide_gaps(std::string text) {
  for (std::size_t at = 0; (at = text.find("  ", at)) != std::string::npos;) text[at] = '\t';
  Names names = split(text, '\t');
  std::erase(names, "");
  return names;
}

class HeaderFinder {
 public:
  HeaderFinder(std::span<const Row> rows, const Pattern& pattern, char delimiter, const Request& request)
      : rows_(rows), pattern_(pattern), delimiter_(delimiter), request_(request), first_(pattern.anchor()) {
    pass_settings();
    std::size_t top = first_;
    while (top > 0 && !rows[top].after_gap && pattern.is_data(rows[top - 1]) && !is_hashed(rows[top - 1]))
      --top;
    for (const Row& row : rows.subspan(top)) {
      if (!pattern.is_data(row) || (is_hashed(row) && &row != &rows[first_])) continue;
      width_ = std::max(width_, row.width());
      narrowest_ = std::min(narrowest_, row.width());
      is_numbered_ = is_numbered_ && row[0] == std::to_string(++count_);
    }
  }

  Header run() {
    const std::vector<Candidate> stack =
        request_.options.header == false ? std::vector<Candidate>() : stack_above(first_);
    extend_upwards();
    std::optional<Candidate> found = stack.empty() ? std::nullopt : std::optional(choose(stack));
    if (!found || (found->matches == 0 && !request_.expected.empty()) || is_hashed(rows_[found->row])) {
      if (std::optional<Candidate> numeric = names_with_numbers(found.has_value()))
        found = std::move(numeric);
    }
    Header header{.first_data = first_, .line = rows_[first_].line};
    if (found) {
      const auto is_same = [&](const Row& row) {
        return std::ranges::equal(row.cells, rows_[found->row].cells);
      };
      const std::size_t row = std::ranges::find_if(rows_, is_same) - rows_.begin();
      header = {row, std::move(found->names), row + 1, rows_[row].line};
      while (header.first_data < first_ && !starts_data(rows_[header.first_data])) ++header.first_data;
      if (has_row_names(header)) header.names.insert(header.names.begin(), "");
      header.fits = header.names.size() >= width_;
    } else {
      for (std::size_t i = 1; i <= width_; ++i) header.names.push_back(fmt::format("c{}", i));
    }
    check_preamble(header.row.value_or(first_));
    return header;
  }

 private:
  struct Candidate {
    std::size_t row = 0;
    Names names;
    std::ptrdiff_t matches = 0;  ///< With the expected names.
  };

  /// A comment's sign and a label such as "Data:" go, unless the count shows that they head a column.
  Names names_in(const Row& row) const {
    Names names = split(row.text, delimiter_);
    const bool is_comment = is_hashed(row) || (delimiter_ == ' ' && row.text.find_first_of("%;!/") == 0);
    const bool has_label = row[0].ends_with(':') && names.size() > width_;
    const bool heads_column =
        row[0].size() == 1 && names.size() == width_ && (delimiter_ != ' ' || is_numbered_);
    std::string_view text = row.text;
    if (is_comment && !heads_column) {
      text.remove_prefix(std::min(text.find_first_not_of("#%;!/ \t"), text.size()));
    } else if (has_label) {
      text.remove_prefix(std::min(text.find_first_not_of(": \t", text.find(':')), text.size()));
    }
    names = split(text, delimiter_);
    if (names.size() == width_ || (delimiter_ != ' ' && !(is_comment && names.size() == 1))) return names;
    for (Names other : {split_at_wide_gaps(std::string(text)), split(text, ' '), split(text, ',')}) {
      if (other.size() == width_) return other;
    }
    return names;
  }

  Candidate candidate(std::size_t i) const {
    Candidate found{i, names_in(rows_[i])};
    const ColumnNames names(found.names);
    const bool may_be_data = Census(rows_[i]).numbers > 0;
    found.matches = std::ranges::count_if(request_.expected, [&](const std::string& name) {
      // "C2" in a row of data is a well.

      return !(may_be_data && is_position(name)) && !names.matching(name).empty();
    });
    return found;
  }

  /// It has no number, and names most of the columns that do.
  std::optional<Candidate> as_names(std::size_t i) const {
    if (Census(rows_[i]).numbers > 0 || is_setting(rows_[i]) || is_rule(rows_[i])) return std::nullopt;
    Candidate found = candidate(i);
    const std::size_t size = found.names.size();
    if (size == 0) return std::nullopt;
    // Between spaces, only their count tells which column a name belongs to.
    if (delimiter_ == ' ' && (size > std::max(width_, pattern_.reach()) || size + 1 < pattern_.reach()))
      return std::nullopt;
    const std::size_t shift = size + 1 == width_ && size < pattern_.reach() && may_have_row_names() ? 1 : 0;
    // Below other rows, "None" is a missing reading.
    const bool is_topmost = i == 0 || rows_[i].after_gap || rows_[i - 1].cells.size() < pattern_.reach();
    std::size_t named = 0;
    bool has_word = false;
    for (const std::size_t column : pattern_.columns()) {
      const std::string_view name =
          column >= shift && column - shift < size ? found.names[column - shift] : std::string_view();
      // pandas gives its index no name, and spelled so, "Na" is sodium.
      const bool is_name = !is_missing(name) || name == "Na";
      named += is_name || (!name.empty() && is_topmost) || (column == 0 && size + shift == width_) ? 1 : 0;
      has_word = has_word || is_name;
    }
    const bool spans = std::max(size + shift, rows_[i].cells.size()) >= pattern_.reach();
    const bool names_most = 2 * named > pattern_.columns().size() && (spans || delimiter_ != ' ');
    const bool is_names =
        (names_most && (has_word || found.names[0].empty())) || (spans && found.matches > 0);
    return is_names ? std::optional(std::move(found)) : std::nullopt;
  }

  /// The lines of names that stand together above a row, from the top. Comments serve if there are no others.
  std::vector<Candidate> stack_above(std::size_t row) const {
    std::vector<Candidate> stack;
    std::vector<Candidate> comments;
    bool past_marker = false;
    while (row-- > 0) {
      std::optional<Candidate> found = as_names(row);
      if (is_hashed(rows_[row])) {
        const bool replaces = found && (comments.empty() || found->matches > comments[0].matches ||
                                        (is_units(rows_[comments[0].row]) && comments[0].row == row + 1));
        if (replaces) comments = {std::move(*found)};
        if (!stack.empty() && rows_[row].after_gap && !is_units(rows_[stack.back().row])) break;
      } else if (found) {
        stack.push_back(std::move(*found));
        if (rows_[row].after_gap && !is_units(rows_[row])) break;
      } else if (!is_units(rows_[row]) && !is_rule(rows_[row])) {
        const bool has_number = Census(rows_[row]).numbers > 0;
        const bool is_preamble =
            has_number && !pattern_.is_data(rows_[row]) && (past_marker || is_setting(rows_[row]));
        if (!stack.empty() || is_preamble) break;
        past_marker = past_marker || (!has_number && !starts_data(rows_[row]) &&
                                      (rows_[row].width() == 1 || delimiter_ == ' '));
      }
    }
    std::ranges::reverse(stack);
    const bool comment_wins = !comments.empty() && std::ranges::all_of(stack, [&](const Candidate& plain) {
      return plain.matches < comments[0].matches ||
             (plain.row > comments[0].row && is_units(rows_[plain.row]) && is_bracketed(plain.names.back()));
    });
    return comment_wins ? comments : stack;
  }

  /// Settings and group names stand above the header, and units and failed readings below it.
  Candidate choose(const std::vector<Candidate>& stack) const {
    if (request_.options.skip && stack[0].row == 0) return stack[0];
    std::vector<std::pair<std::ptrdiff_t, std::ptrdiff_t>> ranks;
    bool below_names = false;
    for (const Candidate& line : stack) {
      below_names = below_names || (!ranks.empty() && is_units(rows_[line.row]));
      const std::ptrdiff_t filled = std::ssize(line.names) - std::ranges::count(line.names, "");
      // A spreadsheet has put a comment in quotes.
      const auto is_comment = [](const std::string& name) {
        return name.starts_with("# ") && !name.starts_with("# of");
      };
      const bool is_unlikely = below_names || std::ranges::any_of(line.names, is_comment);
      ranks.emplace_back(line.matches - (below_names ? 1 : 0), is_unlikely ? 0 : filled);
    }
    const auto best = std::ranges::max_element(ranks);
    const auto rival = std::find(best + 1, ranks.end(), *best);
    const Candidate& chosen = stack[best - ranks.begin()];
    if (rival == ranks.end() || chosen.matches > 0 || request_.options.header) return chosen;
    const Row& other = rows_[stack[rival - ranks.begin()].row];
    refuse(
        other,
        fmt::format(
            "could be the header, and so could line {}. Set skip to {} for this line, or to {} for that one",
            rows_[chosen.row].line, other.line - 1, rows_[chosen.row].line - 1));
  }

  /// A setting such as "Rate,5" or a title such as "Run 7 of 12" may look like the first row of the table.
  void pass_settings() {
    if (!(is_pair(rows_[first_]) || is_prose(rows_[first_])) || request_.options.skip) return;
    width_ = pattern_.reach();
    const std::vector<Candidate> above = stack_above(first_);
    std::ptrdiff_t most = -1;
    for (const Candidate& line : above) most = std::max(most, line.matches);
    for (std::size_t i = first_, next = 0; i < rows_.size(); ++i) {
      const std::optional<Candidate> found = is_hashed(rows_[i]) ? std::nullopt : as_names(i);
      if (found && found->matches > most &&
          (found->matches > 0 || rows_[i].after_gap || (i == first_ + 1 && !is_pair(rows_[first_]))))
        std::tie(most, next) = std::pair(found->matches, i);
      if (next > first_ && pattern_.is_usual(rows_[i])) first_ = i;
    }
  }

  bool is_prose(const Row& row) const {
    return delimiter_ == ' ' && Census(row).texts >= Census(row).numbers;
  }

  void extend_upwards() {
    for (std::size_t i = first_; i-- > 0;) {
      const Row& row = rows_[i];
      if (is_hashed(row) && !pattern_.has_numbered_label(row)) continue;
      const bool is_whole = row.cells.size() >= pattern_.reach() && !is_setting(row) && !is_units(row);
      const bool all_missing =
          pattern_.census(row).texts == 0 && row.width() >= pattern_.reach() && !is_rule(row);
      if (!is_whole || !(pattern_.is_data(row) || all_missing) ||
          (is_pair(row) && rows_[i + 1].after_gap && !pattern_.is_usual(row)))
        return;
      first_ = i;
    }
  }

  /// With no line of names above them, the first numbers could be names too.
  std::optional<Candidate> names_with_numbers(bool has_rival) {
    const std::optional<bool> header = request_.options.header;
    const bool has_odd_row = first_ > 0 && !rows_[first_].after_gap && !is_hashed(rows_[first_ - 1]) &&
                             !is_setting(rows_[first_ - 1]) &&
                             pattern_.census(rows_[first_ - 1]).numbers > 0 &&
                             (delimiter_ != ' ' || names_in(rows_[first_ - 1]).size() <= width_);
    const std::size_t top = first_ - (has_odd_row ? 1 : 0);
    Candidate found = candidate(top);
    const bool in_order = counts_up(rows_[top]) && top + 1 < rows_.size() && !counts_up(rows_[top + 1]);
    const bool has_names =
        (in_order && pattern_.census(rows_[top]).texts > 0) || pattern_.census(rows_[top]).texts > 1;
    if (header == false) first_ = top;
    if (header == false || (found.matches == 0 && has_rival)) return std::nullopt;
    if (header || found.matches > 0 || (has_names && !is_censored(rows_[top]))) return found;
    const bool is_odd = in_order || (top + 1 < rows_.size() && stands_out(rows_[top], rows_[top + 1]));
    if (!has_odd_row && (!is_odd || std::ranges::any_of(request_.expected, is_position))) return std::nullopt;
    refuse(rows_[top],
           fmt::format("could be names, data or a note. Set header to true or false, or skip to {}",
                       rows_[top].line));
  }

  /// Under the header, a row with no number is data if it is labelled like data, or its readings are missing.
  bool starts_data(const Row& row) const {
    if (is_hashed(row)) return pattern_.is_data(row) || pattern_.has_numbered_label(row);
    if (is_units(row) || is_rule(row)) return false;
    const bool is_whole = row.cells.size() >= pattern_.reach();
    const bool is_labelled = pattern_.starts_with_label() && std::ranges::any_of(row[0], is_digit);
    return Census(row).numbers > 0 || is_censored(row) ||
           std::ranges::any_of(row.cells, holds_several_numbers) ||
           (is_whole && (is_labelled || pattern_.census(row).texts == 0));
  }

  bool may_have_row_names() const {
    const Row& row = rows_[first_];
    if (request_.is_workbook || narrowest_ < width_) return false;
    // Between commas, the extra cell may be a fraction.
    if (delimiter_ == ',' && !row.text.starts_with('"'))
      return pattern_.starts_with_label() && row[0].find(' ') == std::string_view::npos;
    return row.text.starts_with('"') || pattern_.starts_with_label() || is_numbered_;
  }

  /// R's write.table gives the column of row names no name.
  bool has_row_names(const Header& header) const {
    const Row& names = rows_[*header.row];
    if (header.names.size() + 1 != width_ || names.cells.size() > names.width() || !may_have_row_names())
      return false;
    if (pattern_.reach() == width_ || rows_[first_].text.starts_with('"')) return true;
    refuse(names,
           "names one column too few, which could be the first or the last. Name it, or set header to false");
  }

  void check_preamble(std::size_t end) const {
    for (const Row& row : rows_.first(end)) {
      const Census census(row);
      const bool is_sparse =
          census.numbers == 1 && census.texts == 0 && row.cells.size() > 1 && !(&row)[1].after_gap;
      const bool is_table = is_sparse || (census.numbers > 1 &&
                                          (census.texts == 0 || (pattern_.is_usual(row) && !is_prose(row))));
      const bool is_unsplit = row.width() == 1 && holds_several_numbers(row[0]) &&
                              row[0].find_first_of("aeiou") == std::string_view::npos;
      if (is_hashed(row) || is_setting(row) || is_units(row) || !(is_table || is_unsplit)) continue;
      refuse(row,
             fmt::format("is a row of numbers above the table at line {}. Set skip to {} to leave it out",
                         rows_[end].line, rows_[end].line - 1));
    }
  }

  [[noreturn]] void refuse(const Row& row, const std::string& problem) const {
    refuse_line(request_.path, row.line, fmt::format("'{}' {}", excerpt(row.text), problem));
  }

  std::span<const Row> rows_;
  const Pattern& pattern_;
  char delimiter_;
  const Request& request_;
  std::size_t first_;  ///< The first row that is known to be data.
  // These are of the rows of data in the sample.
  std::size_t width_ = 0;
  std::size_t narrowest_ = SIZE_MAX;
  std::size_t count_ = 0;
  bool is_numbered_ = true;  ///< They start with 1, 2, 3 and so on.
};

}  // namespace

Header find_header(std::span<const Row> sample, const Pattern& pattern, char delimiter,
                   const Request& request) {
  return HeaderFinder(sample, pattern, delimiter, request).run();
}

}  // namespace jacana::io
