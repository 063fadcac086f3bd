#include "runtime/io/layout.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/io/cell.hpp"

namespace jacana::io {
namespace {

/// The header, if it names every column and its line contains `sign` exactly when `has_sign` is set.
std::optional<Header> full_header(const Pattern& pattern, char sign, bool has_sign) try {
  const Header header = pattern.signature.empty() ? Header() : find_header(pattern);
  const bool fits = header.row && header.names.size() >= pattern.width &&
                    (pattern.rows[*header.row].text.find(sign) != std::string::npos) == has_sign;
  return fits ? std::optional(header) : std::nullopt;
} catch (const ValueError&) {
  return std::nullopt;
}

/// Spaces also stand in labels, dates and prose. So they yield to a delimiter that finds a table with names,
/// or that splits the same line well. In "s 1,5" only the names can tell.
bool spaces_lose_to(const Pattern& spaces, const Pattern& other) {
  const auto has_comma = [](std::string_view cell) {
    return cell.find(',') != std::string::npos && is_number(cell);
  };
  const bool is_doubtful =
      other.delimiter == ',' && std::ranges::any_of(spaces.typical_row().cells, has_comma);
  if (is_doubtful && full_header(spaces, ',', false)) return false;
  const auto row = std::ranges::find(other.rows, spaces.typical_row().line, &Row::line);
  const bool splits = row != other.rows.end() && row->width() > 1 && count_cells(*row).numbers > 0;
  if (full_header(other, other.delimiter, true)) return splits || !is_pair(other.typical_row());
  if (!splits || has_bad_reading(*row)) return false;
  if (is_doubtful)
    other.request->refuse(*row, "could be split at commas or at spaces. Set delimiter to ',' or ' '");
  return true;
}

/// Chooses the delimiter with which the most digits parse as numbers.
Pattern find_pattern(std::string_view text, const Request& request) {
  Pattern best(text, ',', request);
  for (const char delimiter : {'\t', ';', '|', ' '}) {
    Pattern next(text, delimiter, request);
    const bool is_better =
        std::pair(next.score, next.signature.size() > 1) > std::pair(best.score, best.signature.size() > 1);
    if (is_better && (delimiter != ' ' || !spaces_lose_to(next, best))) best = std::move(next);
  }
  // "1,5" and "1 250" may be single numbers, and then only the header can tell.
  const auto rows = best.rows.subspan(best.first_typical);
  const auto is_single = [](const Row& row) {
    return count_cells(row).numbers == 0 || starts_with_hash(row) || is_number(trim(row.text));
  };
  if (best.width < 2 || best.delimiter == '\t' || !std::ranges::all_of(rows, is_single) ||
      full_header(best, best.delimiter, true))
    return best;
  Pattern single(text, '\t', request);
  const auto header = full_header(single, best.delimiter, false);
  // NumPy's header has spaces, whatever the delimiter.
  if (header && starts_with_hash(single.rows[*header->row]) && full_header(best, ' ', true)) return best;
  if (header && (header->row == 0 || header->matches > 0 || best.signature == "n")) return single;
  const auto is_padded = [](const Row& row) {
    return row[1].size() > 1 && row[1][0] == '0' && is_digit(row[1][1]);
  };
  if (best.delimiter != ',' || (!header && std::ranges::none_of(rows, is_padded))) return best;
  request.refuse(best.typical_row(), "could be one number or two. Set delimiter to ';' or ','");
}

bool starts_notes(const Row& row, const Pattern& pattern) {
  if (is_number(row[pattern.signature.find('n')]))
    return row.width() < pattern.signature.size() && is_setting(row);
  const bool is_mistyped = !pattern.is_labelled() && !row.after_gap && is_digit(row.text[0]);
  if (is_missing(row[0]) || has_bad_reading(row) || is_mistyped) return false;
  if (row.width() == 1)
    return row.after_gap || !pattern.is_labelled() || row.text.find_first_of("[<>*=") == 0;
  const auto [numbers, texts] = pattern.readings(row);
  return is_setting(row) ||
         (texts > numbers && (row.after_gap || (pattern.delimiter == ' ' && numbers == 0)));
}

/// The rows between the header and the notes. No row of a table may follow a note.
void find_rows(Layout& layout, const Pattern& pattern, const Request& request) {
  const Header& header = layout.header;
  const auto head =
      layout.storage.all().first(header.first_data).subspan(header.row.value_or(header.first_data));
  const Row* note = nullptr;
  const Row* names = nullptr;
  for (const Row& row : layout.storage.all().subspan(header.first_data)) {
    if (pattern.is_comment(row)) {
      if (!pattern.is_labelled() || !pattern.is_data(row) || row.text.starts_with("# ") || row[0] == "#")
        continue;
      request.refuse(row,
                     "could be a comment or a row of data. Put a space after the # of a comment, or quotes "
                     "round a label");
    }
    const auto is_repeated = [&](const Row& above) {
      return std::ranges::equal(above.cells, row.cells) && !pattern.is_data(row);
    };
    if (!note && ((is_separator_line(row) && !is_missing(row[0])) || std::ranges::any_of(head, is_repeated)))
      continue;
    if (!note && !layout.rows.empty() && starts_notes(row, pattern)) note = &row;
    if (!note) layout.rows.push_back(&row);
    if (!note || is_setting(row)) continue;
    const auto [numbers, texts] = count_cells(row);
    if (numbers == 0 && note->after_gap && row.width() >= std::min<std::size_t>(pattern.signature.size(), 2))
      names = &row;
    if (!(pattern.is_data(row) && (!is_pair(row) || is_pair(pattern.typical_row()))) &&
        (numbers < 2 || texts > 0))
      continue;
    if (!names) request.refuse(*note, "interrupts the table. Start the line with '# ' to pass over it");
    if (request.options.skip) break;
    request.refuse(*note, "starts a second table. Set skip to {} for the first, or to {} for this one",
                   header.line - 1, names->line - 1);
  }
  // Where the first column holds labels, an end marker is known by its lack of delimiters or of a number.
  const auto is_marker = [&](const Row& row) {
    return row.width() == 1 &&
           (row.cells.size() == 1 || has_digit(row[0]) < has_digit((*layout.rows[0])[0])) &&
           !is_number(row[0]);
  };
  while (pattern.is_labelled() && !layout.rows.empty() && is_marker(*layout.rows.back()))
    layout.rows.pop_back();
}

/// Between spaces, a short row lacks its last cells only if the others are placed as in a full row.
bool is_aligned(const Row& row, const Row& full) {
  const auto place = [](const Row& own, std::size_t i) {
    const char* before = i == 0 ? own.text.data() - own.indent : std::to_address(own[i - 1].end());
    const std::ptrdiff_t start = own[i].data() - (own.text.data() - own.indent);
    return std::array{own[i].data() - before, start, start + std::ssize(own[i])};
  };
  for (std::size_t i = 0; i < row.width(); ++i) {
    if (is_number(row[i]) != is_number(full[i]) ||
        std::ranges::equal(place(row, i), place(full, i), std::not_equal_to()))
      return false;
  }
  return true;
}

/// Throws for a row that is too short or too long, since its numbers could be in the wrong columns.
void check_widths(const Layout& layout, const Pattern& pattern, const Request& request) {
  const std::size_t count = layout.header.names.size();
  const std::size_t cells = layout.header.row ? pattern.rows[*layout.header.row].cells.size() : 0;
  Row full = pattern.typical_row();
  full.cells = full.cells.first(pattern.signature.size());
  for (const Row* row : layout.rows) {
    if (row->width() > full.cells.size() && row->width() <= count && is_number(row->cells.back()))
      full = *row;
  }
  for (const Row* row : layout.rows) {
    if (layout.delimiter == ' ' && row->width() < full.cells.size() && !is_aligned(*row, full))
      request.refuse(*row, "lacks a cell, and spaces do not show which. Write NA in its place");
    if (row->width() <= count || row->cells.size() <= cells || request.is_workbook) continue;
    const Row& kept = layout.delimiter == ' ' ? Row{.cells = row->cells.first(count)} : *row;
    if (signature_of(kept) == pattern.signature && !is_number((*row)[count]))
      continue;  // It ends in a remark.
    request.refuse(*row,
                   "has {} cells, but line {} has {}. Correct the line, or set delimiter, header or skip",
                   row->width(), layout.header.line, count);
  }
}

/// Whether a label starts or ends with a word such as "total" or "mean", in one of several languages.
bool mentions_summary(std::string_view cell) {
  constexpr std::string_view words =
      " total totals totale totaal subtotal sum summe somme suma summa gesamt razem mean average avg mittel "
      "mittelwert gemiddelde moyenne media promedio \u0418\u0442\u043e\u0433\u043e \u5408\u8ba1 \u5408\u8a08 "
      "\u5e73\u5747 ";
  return is_listed(lowered(cell.substr(0, cell.find_first_of(" .:("))), words) ||
         is_listed(lowered(cell.substr(cell.find_last_of(" .:(") + 1)), words);
}

/// Whether most numbers of the row are the sums or means of their columns, up to rounding for display.
bool sums_up(const Row& row, std::span<const Row* const> others, char mark) {
  std::size_t agreeing = 0;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    double total = 0;
    double count = 0;
    for (const Row* other : others) {
      const std::optional<double> term = parse_number((*other)[i], mark);
      total += term.value_or(0);
      count += term ? 1 : 0;
    }
    const double ratio = parse_number(row[i], mark).value_or(NAN) / total;
    if (count > 1 && (std::abs(ratio - 1) <= 5e-3 || std::abs(ratio * count - 1) <= 5e-3)) ++agreeing;
  }
  return 2 * agreeing > count_cells(row).numbers;
}

/// A total needs a label, since a series of standards may add up by itself. Other statistics may follow it.
void check_summaries(std::span<const Row* const> rows, const Request& request) {
  for (std::size_t i = 0; i < rows.size();
       i = std::max(i + 1, rows.size() - std::min<std::size_t>(rows.size(), 8))) {
    const Row& row = *rows[i];
    const std::size_t column = std::ranges::find_if(row.cells, mentions_summary) - row.cells.begin();
    const auto others = i == 0 ? rows.subspan(1) : rows.first(i);
    // A word that other rows have too, such as the rating "average", is a category.
    if (column == row.cells.size() ||
        std::ranges::any_of(others, [&](const Row* other) { return mentions_summary((*other)[column]); }))
      continue;
    const bool is_plain = i + 1 == rows.size() && is_listed(lowered(row[0]), " total sum mean average ");
    if (is_plain || sums_up(row, others, '.') || sums_up(row, others, ','))
      request.refuse(row,
                     "looks like a row of totals or means, not of data. Remove it and any like it, or start "
                     "them with '# '");
  }
}

}  // namespace

Layout find_layout(std::string_view text, std::optional<char> delimiter, const Request& request) {
  const std::int64_t skip = request.options.skip.value_or(0);
  if (skip < 0) throw ValueError(fmt::format("skip is {}, but must be a count of lines.", skip));
  for (std::int64_t line = 0; line < skip && !text.empty(); ++line)
    text.remove_prefix(std::min(text.find('\n'), text.size() - 1) + 1);
  const Pattern pattern = delimiter ? Pattern(text, *delimiter, request) : find_pattern(text, request);
  if (pattern.signature.empty()) {
    throw ValueError(
        fmt::format("'{}' has no table: no row of numbers is within {} lines from line {}. "
                    "Check delimiter, encoding and skip.",
                    request.path, Pattern::most_rows, skip + 1));
  }
  Layout layout{pattern.delimiter, find_header(pattern), Rows(text, pattern.delimiter, skip + 1)};
  find_rows(layout, pattern, request);
  check_widths(layout, pattern, request);
  check_summaries(layout.rows, request);
  return layout;
}

}  // namespace jacana::io
