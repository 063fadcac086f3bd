#pragma once

#include "tools/driver/fit/columns.hpp"

/// The rows that --where and --by choose.
namespace jacana::driver {

ProgramPtr parse_condition(const std::string& text);

/// Throws if no row meets it.
CsvTable rows_where(const ProgramPtr& condition, const CsvTable& table);

/// Says on the standard error how many rows are `left_out`, and why. False if there are none.
bool report_left_out(const std::vector<bool>& left_out, const std::vector<std::size_t>& lines,
                     std::string_view reason);

/// The columns of --by, each with a group's label in it.
using Labels = std::vector<std::pair<std::string, std::string>>;

struct RowGroup {
  Labels labels;
  CsvTable rows;
};

/// In the order of their first rows. Leaves out the rows with no label, and says so on the standard error.
std::vector<RowGroup> groups_by(const std::vector<std::string>& columns, const CsvTable& table);

}  // namespace jacana::driver
