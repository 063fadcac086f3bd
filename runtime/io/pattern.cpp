#include "runtime/io/pattern.hpp"

#include <algorithm>
#include <map>

#include "runtime/io/cell.hpp"

namespace jacana::io {
namespace {

std::vector<std::size_t> numeric_columns(const Row& row) {
  std::vector<std::size_t> columns;
  for (std::size_t i = 0; i < row.cells.size(); ++i) {
    if (is_number(row[i])) columns.push_back(i);
  }
  return columns;
}

/// Comments, settings and prose have numbers too. They count for less, and prose seldom repeats its pattern.
double weight_of(const Row& row, bool repeats, bool has_labels) {
  const Census census(row);
  const double weight = repeats || (census.numbers > 1 && census.texts == 0) ? 30 : 0.3;
  if (is_setting(row) || (is_hashed(row) && !(has_labels && is_number(trim(row[0].substr(1))))))
    return weight / 1e5;
  return is_pair(row) ? weight / 30 : weight;
}

}  // namespace

Census::Census(const Row& row) {
  for (const std::string_view cell : row.cells) add(cell);
}

void Census::add(std::string_view cell) {
  if (is_number(cell)) {
    ++numbers;
  } else if (!is_missing(cell)) {
    ++texts;
  }
}

bool holds_several_numbers(std::string_view cell) {
  const std::size_t gap = cell.find_first_of(" \t;|,");
  if (gap == std::string_view::npos || is_number(cell) || !is_number(cell.substr(0, gap))) return false;
  const std::string_view rest = trim(cell.substr(gap + 1));
  return is_number(rest.substr(0, rest.find_first_of(" \t;|,")));
}

bool is_hashed(const Row& row) {
  if (!row.text.starts_with('#')) return false;
  const std::string_view cell = row[0];
  const bool capitals = cell.find_first_not_of("#ABCDEFGHIJKLMNOPQRSTUVWXYZ/0!?") == std::string_view::npos;
  const bool is_error = capitals && cell.size() > 3 && (cell.ends_with('!') || cell.ends_with('?'));
  const bool too_wide =
      cell.size() > 3 && cell.find_first_not_of('#') == std::string_view::npos && is_number(row[1]);
  return !is_error && !too_wide && !is_missing(cell);
}

bool is_pair(const Row& row) { return !is_number(row[0]) && !is_missing(row[0]) && Census(row).numbers == 1; }

bool is_setting(const Row& row) {
  const auto introduces = [](std::string_view cell) { return cell.ends_with(':') || cell.ends_with('='); };
  const auto sign = std::ranges::find_if(row.cells, introduces);
  const bool heads_names = sign == row.cells.begin() && row.width() > 2 && Census(row).numbers == 0;
  return sign != row.cells.end() && !heads_names && !introduces(row[row.width() - 1]);
}

bool is_rule(const Row& row) {
  return std::ranges::all_of(row.cells, [](std::string_view cell) {
    return cell.find_first_not_of("-=:_*") == std::string_view::npos;
  });
}

bool is_censored(const Row& row) {
  return std::ranges::any_of(row.cells, [](std::string_view cell) {
    return cell.size() > 1 && cell.find_first_of("<>") == 0 &&
           cell.find_first_of("<>", 1) == std::string_view::npos;
  });
}

Pattern::Pattern(std::span<const Row> sample) {
  std::map<std::vector<std::size_t>, std::pair<double, std::size_t>> weights_and_starts;
  std::vector<std::size_t> previous;
  double heaviest = 0;
  // Otherwise "#1" is a row that was commented out.
  const bool has_labels = std::ranges::none_of(sample, [](const Row& row) { return is_number(row[0]); });
  for (std::size_t i = 0; i < sample.size(); ++i) {
    std::vector<std::size_t> columns = numeric_columns(sample[i]);
    const bool is_remark = sample[i].text.starts_with("# ") && !is_number(trim(sample[i][0].substr(1)));
    if (columns.empty() || is_remark) continue;
    const double weight = weight_of(sample[i], columns == previous, has_labels);
    for (const std::size_t column : columns)
      score_ += weight * static_cast<double>(std::ranges::count_if(sample[i][column], is_digit));
    auto& [total, start] = weights_and_starts.try_emplace(columns, 0, i).first->second;
    total += weight;
    if (total >= heaviest) std::tie(heaviest, anchor_, columns_) = std::tie(total, start, columns);
    previous = std::move(columns);
  }
  if (columns_.empty()) return;
  // A comment or a setting may look like the rows that follow it.
  const auto rest = sample.subspan(anchor_);
  is_all_hashed_ = std::ranges::none_of(
      rest, [&](const Row& row) { return !is_hashed(row) && !is_setting(row) && is_usual(row); });
  const auto plain = std::ranges::find_if(rest, [&](const Row& row) {
    return !is_setting(row) && is_usual(row) && (!is_hashed(row) || has_numbered_label(row));
  });
  if (plain != rest.end()) anchor_ += plain - rest.begin();
}

Census Pattern::census(const Row& row) const {
  Census census;
  for (std::size_t i = 0; i < columns_.size() && columns_[i] < row.cells.size(); ++i)
    census.add(row[columns_[i]]);
  return census;
}

bool Pattern::is_usual(const Row& row) const { return numeric_columns(row) == columns_; }

bool Pattern::has_numbered_label(const Row& row) const {
  const bool has_readings = census(row).numbers > 0 || census(row).texts < 2;
  return starts_with_label() && row[0].starts_with('#') &&
         is_number(is_all_hashed_ ? trim(row[0].substr(1)) : row[0].substr(1)) && row.cells.size() > 1 &&
         has_readings;
}

bool Pattern::is_data(const Row& row) const {
  const Census found = census(row);
  return found.numbers > 0 && found.texts == 0;
}

}  // namespace jacana::io
