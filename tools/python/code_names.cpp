#include "tools/python/code_names.hpp"

#include <algorithm>
#include <span>

// It must follow Python.h.
#include <opcode.h>

namespace jacana::python {
namespace {

struct Instruction {
  int operation;
  std::size_t argument;
};

std::vector<Instruction> instructions_of(nb::handle code) {
  const nb::bytes encoded(code.attr("co_code"));
  const auto* bytes = static_cast<const std::uint8_t*>(encoded.data());
  std::vector<Instruction> instructions;
  std::size_t argument = 0;
  for (std::size_t i = 0; i + 1 < encoded.size(); i += 2) {
    // Zero is the padding that the interpreter uses as a cache.
    if (bytes[i] == 0) continue;
    argument = (argument << 8) | bytes[i + 1];
    if (bytes[i] != EXTENDED_ARG) instructions.push_back({bytes[i], std::exchange(argument, 0)});
  }
  return instructions;
}

/// What an instruction reads, with the position of the name. Later versions keep flags in the low bits.
std::optional<std::pair<NameRead::Kind, std::size_t>> read_of(int operation, std::size_t argument) {
  switch (operation) {
    case LOAD_NAME: return {{NameRead::Kind::global, argument}};
    case LOAD_GLOBAL: return {{NameRead::Kind::global, PY_MINOR_VERSION >= 11 ? argument >> 1 : argument}};
    case LOAD_DEREF: return {{NameRead::Kind::cell, argument}};
#if PY_MINOR_VERSION >= 12
    case LOAD_ATTR:
      return {{(argument & 1) != 0 ? NameRead::Kind::method : NameRead::Kind::attribute, argument >> 1}};
    case LOAD_SUPER_ATTR: return {{NameRead::Kind::attribute, argument >> 2}};
#else
    case LOAD_ATTR: return {{NameRead::Kind::attribute, argument}};
    case LOAD_METHOD: return {{NameRead::Kind::method, argument}};
#endif
    default: return std::nullopt;
  }
}

nb::object cell_name(nb::handle code, std::size_t position) {
  if (PY_MINOR_VERSION >= 11) return code.attr("_varname_from_oparg")(position);
  return (code.attr("co_cellvars") + code.attr("co_freevars"))[position];
}

/// Whether what follows a read combines it with a constant and stores it again, as in `self.calls += 1`.
bool stores_back(std::span<const Instruction> rest, NameRead::Kind kind, std::size_t position) {
  const std::size_t at = kind == NameRead::Kind::attribute ? 3 : 2;
  const int store = kind == NameRead::Kind::attribute ? STORE_ATTR
                    : kind == NameRead::Kind::cell    ? STORE_DEREF
                                                      : STORE_GLOBAL;
  if (rest.size() <= at || rest[at].operation != store || rest[at].argument != position) return false;
#if PY_MINOR_VERSION >= 14
  if (rest[0].operation == LOAD_SMALL_INT) return true;
#endif
  return rest[0].operation == LOAD_CONST;
}

void add_reads(nb::handle code, std::vector<NameRead>& reads) {
  const nb::tuple names(code.attr("co_names"));
  const std::vector<Instruction> instructions = instructions_of(code);
  bool follows_read = false;
  for (std::size_t i = 0; i < instructions.size(); ++i) {
    const auto read = read_of(instructions[i].operation, instructions[i].argument);
    if (read && !stores_back(std::span(instructions).subspan(i + 1), read->first, read->second)) {
      const auto [kind, position] = *read;
      PyObject* name = kind == NameRead::Kind::cell ? cell_name(code, position).ptr() : names[position].ptr();
      reads.push_back({kind, name, follows_read && kind != NameRead::Kind::global});
    }
    follows_read = read && read->first != NameRead::Kind::cell;
  }
  if (std::ranges::count(instructions, BUILD_STRING, &Instruction::operation) > 0)
    reads.push_back({NameRead::Kind::built_text, nullptr});
  for (const nb::handle constant : nb::tuple(code.attr("co_consts"))) {
    if (PyCode_Check(constant.ptr())) add_reads(constant, reads);
    if (PyUnicode_CheckExact(constant.ptr())) reads.push_back({NameRead::Kind::text, constant.ptr()});
  }
}

}  // namespace

std::vector<NameRead> names_read_by(nb::handle code) {
  std::vector<NameRead> reads;
  add_reads(code, reads);
  return reads;
}

}  // namespace jacana::python
