#pragma once

#include <cuda.h>
#include <fmt/core.h>

#include <string>

namespace jacana::test_gpu {

/// Ends an API call, or queued work, with the code that the caller will see.
struct Failure {
  CUresult code;
  std::string reason;
};

template <class... Arguments>
[[noreturn]] void fail(CUresult code, fmt::format_string<Arguments...> format, Arguments&&... arguments) {
  throw Failure{code, fmt::format(format, std::forward<Arguments>(arguments)...)};
}

}  // namespace jacana::test_gpu
