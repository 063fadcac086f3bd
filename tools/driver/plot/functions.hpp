#pragma once

#include "tools/table/entry.hpp"

namespace jacana::driver {

/// `plot`, `heatmap` and `spy`.
tools::Entries plot_functions();

}  // namespace jacana::driver
