#include "runtime/core/context.hpp"

namespace jacana::trace {
namespace {

thread_local Context current;

}  // namespace

Context current_context() { return current; }

Within::Within(Context context) : previous_(current) {
  if (current.operation.empty()) current.operation = context.operation;
  current.derivative = current.derivative || context.derivative;
  current.mixes_devices = current.mixes_devices || context.mixes_devices || context.derivative;
}

Within::~Within() { current = previous_; }

}  // namespace jacana::trace
