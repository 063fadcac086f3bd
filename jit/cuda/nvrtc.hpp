#pragma once

#include <string>

namespace jacana::cuda {

/// What to compile for.
struct Architecture {
  int capability = 80;  ///< As in sm_80.
  /// PTX, which a driver compiles for this or any later device. Otherwise a cubin.
  bool portable = false;
};

/// Loads NVRTC, in the newest version whose code the driver can run, if there is a driver.
/// Throws `ValueError` if there is no NVRTC, as do the functions below.
void load_nvrtc();

bool can_compile_for(int capability);

/// A cubin if NVRTC knows the device, and otherwise PTX for the newest one before it.
Architecture architecture_for(int capability);

/// The cubin or PTX, from the disk cache if it is there. A failure throws `Error` with the compiler's log.
std::string build(const std::string& source, Architecture architecture);

}  // namespace jacana::cuda
