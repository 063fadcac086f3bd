#pragma once

#include "jacana/files.hpp"
#include "tests/fuzz/target.hpp"

/// What the targets for files of tensors share.
namespace jacana::fuzz {

/// Of every dtype that all formats have, and of several ranks.
NamedTensors sample_tensors();
/// The bytes that `save` writes under this name.
std::string saved(const std::string& path, const NamedTensors& tensors, const SaveOptions& options = {});
bool same_bits(const NamedTensors& a, const NamedTensors& b);

/// Whether `load` takes the input under this name. What it gives must survive being saved and loaded.
bool loads(const std::string& path, const std::string& input);

/// Little-endian, as in all these formats. What lies past the end reads as 0.
std::uint64_t number_at(std::string_view bytes, std::size_t offset, std::size_t width);
std::string number_bytes(std::uint64_t value, std::size_t width);

}  // namespace jacana::fuzz
