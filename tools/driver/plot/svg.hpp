#pragma once

#include "tools/driver/plot/chart.hpp"
#include "tools/driver/plot/grid.hpp"

/// Pictures as SVG documents.
namespace jacana::driver::svg {

/// Throws unless the path ends in ".svg", so that a slip cannot overwrite a file of data.
void check_path(std::string_view operation, const std::string& path);

/// One under another, the later ones lower.
std::string draw(const std::vector<Chart>& charts);

inline constexpr GridSize heat_size{128, 128};
inline constexpr GridSize pattern_size{512, 512};
std::string draw(const Grid& grid, const std::string& title);

}  // namespace jacana::driver::svg
