#include "tools/python/code_names.hpp"

// It must follow Python.h.
#include <opcode.h>

namespace jacana::python {
namespace {

using Kind = NameRead::Kind;

/// What an instruction reads, with the position of the name. Later versions keep flags in the low bits.
std::optional<std::pair<Kind, std::size_t>> read_of(int operation, std::size_t argument) {
  switch (operation) {
    case LOAD_NAME: return {{Kind::global, argument}};
    case LOAD_GLOBAL: return {{Kind::global, PY_MINOR_VERSION >= 11 ? argument >> 1 : argument}};
#if PY_MINOR_VERSION >= 12
    case LOAD_ATTR: return {{(argument & 1) != 0 ? Kind::method : Kind::attribute, argument >> 1}};
    case LOAD_SUPER_ATTR: return {{Kind::attribute, argument >> 2}};
#else
    case LOAD_ATTR: return {{Kind::attribute, argument}};
    case LOAD_METHOD: return {{Kind::method, argument}};
#endif
    default: return std::nullopt;
  }
}

void add_reads(nb::handle code, std::vector<NameRead>& reads) {
  const nb::tuple names(code.attr("co_names"));
  const nb::bytes instructions(code.attr("co_code"));
  const auto* bytes = static_cast<const std::uint8_t*>(instructions.data());
  std::size_t argument = 0;
  bool follows_read = false;
  for (std::size_t i = 0; i + 1 < instructions.size(); i += 2) {
    // Zero is the padding that the interpreter uses as a cache.
    if (bytes[i] == 0) continue;
    argument = (argument << 8) | bytes[i + 1];
    if (bytes[i] == EXTENDED_ARG) continue;
    const auto read = read_of(bytes[i], argument);
    if (read) {
      const auto [kind, position] = *read;
      reads.push_back({kind, names[position].ptr(), follows_read && kind != Kind::global});
    }
    follows_read = read.has_value();
    argument = 0;
  }
  for (const nb::handle constant : nb::tuple(code.attr("co_consts"))) {
    if (PyCode_Check(constant.ptr())) add_reads(constant, reads);
    if (PyUnicode_CheckExact(constant.ptr())) reads.push_back({Kind::text, constant.ptr()});
  }
}

}  // namespace

std::vector<NameRead> names_read_by(nb::handle code) {
  std::vector<NameRead> reads;
  add_reads(code, reads);
  return reads;
}

}  // namespace jacana::python
