#pragma once

#include "runtime/io/file.hpp"

namespace jacana::io {

/// A zip archive names each member twice, before its data and in the list of contents, and no checksum covers
/// either. libzip compares the two only along with fields that some writers fill in unlike, so this does it.
bool zip_names_agree(const InputFile& archive);

}  // namespace jacana::io
