#pragma once

#include "tools/driver/fit/fit.hpp"

namespace jacana::driver {

/// Fills in the degrees of freedom and the margins, and warns of parameters that the data leave open.
void assess_uncertainty(Fit& fit);

}  // namespace jacana::driver
