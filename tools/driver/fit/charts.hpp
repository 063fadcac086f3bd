#pragma once

#include "tools/driver/fit/model.hpp"
#include "tools/driver/plot/chart.hpp"

namespace jacana::driver {

/// The data with the curve, and the residuals. They lie over the column that the right side uses, or over the
/// fitted values if it has several.
std::vector<Chart> fit_charts(const Model& model, const Tensor& x);

}  // namespace jacana::driver
