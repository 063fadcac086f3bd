#pragma once

#include "jacana/callbacks.hpp"

namespace jacana::tools {

/// Where `debug_print` sends its lines. A front end that has an output sets it when it starts.
inline LineWriter line_writer = nullptr;

}  // namespace jacana::tools
