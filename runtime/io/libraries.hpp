#pragma once

#include <expat.h>
#include <zip.h>

#include <memory>

/// Libraries that are loaded at their first use, since few programs need them and they would slow every
/// start. Each function throws `Error` if its library is not installed.
namespace jacana::io {

void* libzip_symbol(const char* name);
void* expat_symbol(const char* name);

/// `LIBZIP(zip_close)(archive)` calls that function.
#define LIBZIP(name) reinterpret_cast<decltype(&(name))>(::jacana::io::libzip_symbol(#name))
#define EXPAT(name) reinterpret_cast<decltype(&(name))>(::jacana::io::expat_symbol(#name))

struct Release {
  void operator()(zip_t* archive) const { LIBZIP(zip_discard)(archive); }
  void operator()(zip_file_t* member) const { LIBZIP(zip_fclose)(member); }
  void operator()(zip_source_t* source) const { LIBZIP(zip_source_free)(source); }
  void operator()(XML_Parser parser) const { EXPAT(XML_ParserFree)(parser); }
};
template <class T>
using Owned = std::unique_ptr<T, Release>;

}  // namespace jacana::io
