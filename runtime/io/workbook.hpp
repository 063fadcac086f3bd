#pragma once

#include <optional>
#include <string>

namespace jacana::io {

/// A sheet of an ".xlsx" workbook as text, with a line for each row, tabs between cells and this decimal
/// mark. By default it is the only visible sheet that holds numbers.
std::string read_sheet(const std::string& path, const std::optional<std::string>& sheet, char decimal);

}  // namespace jacana::io
