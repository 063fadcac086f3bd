#include "jit/cuda/driver.hpp"

#include <fmt/core.h>

#include "jacana/error.hpp"

namespace jacana::cuda {

const Driver& driver() {
  // Never destroyed: static tensors may be freed after it would be.
  static const Driver& instance = *new Driver;
  return instance;
}

int driver_major() {
  int version = 0;
  driver().version(&version);
  return version / 1000;
}

void throw_driver_error(const char* symbol, Status status) {
  const char* name = nullptr;
  const char* text = nullptr;
  driver().error_name.attempt(status, &name);
  driver().error_text.attempt(status, &text);
  const std::string message =
      fmt::format("CUDA: {} failed with {} ({}).", symbol, name != nullptr ? name : std::to_string(status),
                  text != nullptr ? text : "no description");
  if (status == out_of_memory_status) throw MemoryError(message + " Free some of the device's memory.");
  constexpr Status not_initialized = 3;
  if (status != not_initialized) throw Error(message);
  throw Error(message + " A process that was forked after CUDA was used cannot use it: spawn it instead.");
}

}  // namespace jacana::cuda
