#pragma once

#include <memory>

#include "runtime/collectives/transport.hpp"

namespace jacana::distribute {

/// Loads the optional library and joins the other ranks. Null, with nothing loaded, if there is no
/// communicator and no launcher has started other ranks.
std::unique_ptr<const Transport> connect(const Connection& connection);

}  // namespace jacana::distribute
