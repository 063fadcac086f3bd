#pragma once

#include "tools/table/entry.hpp"

namespace jacana::tools {

/// The methods of NumPy's arrays, which tensors and Variables have in Python and in the driver.
Entries tensor_methods();

}  // namespace jacana::tools
