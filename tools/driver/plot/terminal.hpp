#pragma once

#include "tools/driver/plot/chart.hpp"
#include "tools/driver/plot/grid.hpp"

/// Pictures as lines of text that fit the terminal. Dots are those of Braille characters.
namespace jacana::driver::terminal {

std::string draw(const Chart& chart);

/// The most cells that `draw` can show.
GridSize heat_size();
GridSize pattern_size();
std::string draw(const Grid& grid, const std::string& title);

}  // namespace jacana::driver::terminal
