#include "runtime/io/libzip.hpp"

#include <dlfcn.h>

#include "jacana/error.hpp"

namespace jacana::io {
namespace {

void* open_libzip() {
  // Debian 12 numbers the same interface 4.
  for (const char* file : {"libzip.so.5", "libzip.so.4"}) {
    if (void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL)) return library;
  }
  throw Error(".npz files need libzip, which was not found. Install it, or use .safetensors or .npy.");
}

}  // namespace

void* libzip_symbol(const char* name) {
  static void* const library = open_libzip();
  if (void* symbol = dlsym(library, name)) return symbol;
  throw Error(std::string("the installed libzip has no ") + name + ". Install version 1.4 or later.");
}

}  // namespace jacana::io
