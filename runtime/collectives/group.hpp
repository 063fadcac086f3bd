#pragma once

#include <functional>
#include <string_view>

#include "runtime/collectives/transport.hpp"

/// The ranks of this process's job, which are joined at the first use.
namespace jacana::distribute {

/// Calls `move`, which sends this many bytes, if all ranks are here for the same purpose. Otherwise throws on
/// all of them, which leaves them in step. There must be several ranks.
void together(std::string_view purpose, std::int64_t bytes_sent,
              const std::function<void(const Transport&)>& move);

}  // namespace jacana::distribute
