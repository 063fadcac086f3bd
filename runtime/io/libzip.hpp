#pragma once

#include <zip.h>

namespace jacana::io {

/// libzip is loaded at its first use: with the cryptography that it pulls in, it would slow every start.
/// Throws `Error` if it is not installed.
void* libzip_symbol(const char* name);

}  // namespace jacana::io

/// `LIBZIP(zip_close)(archive)` calls that function.
#define LIBZIP(name) reinterpret_cast<decltype(&(name))>(::jacana::io::libzip_symbol(#name))
