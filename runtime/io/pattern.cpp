#include "runtime/io/pattern.hpp"

#include <algorithm>
#include <map>

#include "runtime/io/cell.hpp"

namespace jacana::io {
namespace {

bool is_error(std::string_view cell) {
  return cell.size() > 3 && cell[0] == '#' && (cell.ends_with('!') || cell.ends_with('?')) &&
         cell.find_first_not_of("#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0!?") == std::string_view::npos;
}

}  // namespace

CellCounts count_cells(const Row& row, std::string_view signature) {
  CellCounts found;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    if (!signature.empty() && (i >= signature.size() || signature[i] != 'n')) continue;
    if (!is_missing(row[i])) ++(is_number(row[i]) ? found.numbers : found.texts);
  }
  return found;
}

std::string signature_of(const Row& row) {
  std::string signature;
  for (const std::string_view cell : row.cells)
    signature += is_missing(cell) ? ' ' : is_number(cell) ? 'n' : signature.empty() ? 't' : ' ';
  return signature.substr(0, signature.rfind('n') + 1);
}

bool starts_with_hash(const Row& row) {
  const bool too_wide = row[0].starts_with("####") && row[0].ends_with('#') && is_number(row[1]);
  return row.text.starts_with('#') && !is_missing(row[0]) && !is_error(row[0]) && !too_wide;
}

bool is_pair(const Row& row) {
  return !is_number(row[0]) && !is_missing(row[0]) && count_cells(row).numbers == 1;
}

bool is_setting(const Row& row) {
  const auto introduces = [](std::string_view cell) { return cell.ends_with(':') || cell.ends_with('='); };
  if (row.width() == 1)
    return row[0].find(": ") != std::string::npos || row[0].find('=') != std::string::npos;
  const auto sign = std::ranges::find_if(row.cells, introduces);
  return sign != row.cells.end() && !introduces(row[row.width() - 1]) &&
         std::none_of(row.cells.begin(), sign, is_number);
}

bool is_separator_line(const Row& row) {
  return row.text.find_first_not_of("-=:_*+`,;|\" \t") == std::string_view::npos;
}

bool has_bad_reading(const Row& row) {
  return std::ranges::any_of(row.cells, [](std::string_view cell) {
    if (cell.size() > 1 && (cell.find_last_of("<>") == 0 || is_error(cell))) return true;
    const std::size_t gap = cell.find_first_of(" \t;|,");
    if (gap == std::string_view::npos || is_number(cell) || !is_number(cell.substr(0, gap))) return false;
    const std::string_view rest = trim(cell.substr(gap + 1));
    return is_number(rest.substr(0, rest.find_first_of(" \t;|,")));
  });
}

Pattern::Pattern(std::string_view text, char delimiter, const Request& request)
    : request(&request),
      delimiter(delimiter),
      storage(text, delimiter, request.options.skip.value_or(0) + 1, most_rows),
      rows(storage.all()) {
  // Otherwise "#1" is a row that was commented out.
  const bool has_labels = std::ranges::none_of(rows, [](const Row& row) { return is_number(row[0]); });
  std::vector<std::string> signatures(rows.size() + 2);  // With an empty one at each end.
  std::ranges::transform(rows, signatures.begin() + 1, signature_of);
  std::map<std::pair<bool, std::string>, std::pair<double, std::size_t>> weights_and_starts;
  double heaviest = 0;
  bool has_begun = false;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const Row& row = rows[i];
    const std::string& own = signatures[i + 1];
    // With skip, only the first table counts.
    if (request.options.skip && has_begun && own.empty() && row.after_gap && !starts_with_hash(row))
      rows = rows.first(i);
    if (own.empty() || (row.text.starts_with("# ") && !is_number(trim(row[0].substr(1))))) continue;
    // Comments, settings and prose have numbers too. They count for less, and prose seldom repeats its
    // signature.
    const bool is_aside =
        is_setting(row) || (starts_with_hash(row) && !(has_labels && is_number(row[0].substr(1))));
    const bool repeats = own == signatures[i] || own == signatures[i + 2] || count_cells(row).texts == 0;
    const auto numbers = static_cast<double>(std::ranges::count(own, 'n'));
    const double weight = is_aside ? 1e-6 : delimiter == ' ' && !repeats && is_wordy(row) ? 1e-2 : 1;
    for (std::size_t j = 0; j < own.size(); ++j)
      score += own[j] == 'n' ? weight * static_cast<double>(std::ranges::count_if(row[j], is_digit)) : 0;
    auto& [total, start] = weights_and_starts.try_emplace({is_aside, own}, 0, i).first->second;
    total += (is_aside ? 1e-6 : 1) * (is_wordy(row) ? 1 : 15 * numbers) * (repeats ? 100 : 1);
    if (total >= heaviest) std::tie(heaviest, first_typical, signature) = std::tie(total, start, own);
    has_begun = has_begun || !(is_aside || is_pair(row));
  }
  width = signature.size();
  std::size_t top = first_typical;
  while (top > 0 && !rows[top].after_gap && is_data(rows[top - 1]) && !is_setting(rows[top - 1])) --top;
  for (const Row& row : rows.subspan(top))
    width = std::max(width, row.width() > width && is_data(row) && !is_comment(row) ? row.width() : 0);
}

bool Pattern::is_wordy(const Row& row) const {
  return is_pair(row) || (delimiter == ' ' && count_cells(row).texts >= count_cells(row).numbers);
}

bool Pattern::is_comment(const Row& row) const {
  if (!starts_with_hash(row) || !is_labelled() || row.cells.size() == 1) return starts_with_hash(row);
  if (is_number(row[0].substr(1))) return readings(row).numbers == 0 && readings(row).texts > 1;
  return !(starts_with_hash(typical_row()) && is_data(row) &&
           row.text.starts_with("# ") == typical_row().text.starts_with("# "));
}

}  // namespace jacana::io
