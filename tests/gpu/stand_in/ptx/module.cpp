// The variables and the functions of a module.
#include <algorithm>
#include <cstring>

#include "tests/gpu/stand_in/ptx/declarations.hpp"

namespace jacana::test_gpu {
namespace {

std::vector<Variable> read_parameters(Tokens& tokens) {
  std::vector<Variable> parameters;
  if (!tokens.accept("(")) return parameters;
  while (!tokens.accept(")")) {
    tokens.expect(".param");
    parameters.push_back(read_variable(tokens));
  }
  return parameters;
}

class ModuleReader {
 public:
  ModuleReader(Module& module, Memory& memory) : module_(module), memory_(memory), tokens_(module.text) {}

  void read() {
    for (const char* directive : {".version", ".target", ".address_size"}) {
      tokens_.expect(directive);
      tokens_.next();
    }
    while (!tokens_.peek().empty()) read_definition();
    for (Kernel& kernel : module_.kernels) {
      kernel.shared_bytes = shared_bytes_;
      Decoder decoder(tokens_, kernel, globals_);
      decode_entry(decoder, functions_);
    }
  }

 private:
  void read_definition() {
    const bool external = tokens_.accept(".extern");
    if (!tokens_.accept(".visible")) tokens_.accept(".weak");
    const std::string_view word = tokens_.next();
    if (word == ".entry" || word == ".func") {
      read_function(word == ".entry");
      return;
    }
    if (word == ".shared") {
      const Variable variable = read_variable(tokens_);
      globals_[variable.name] = external ? Symbol{false, dynamic_shared_address, Space::shared}
                                         : place(variable, Space::shared, shared_bytes_);
    } else if (!external && (word == ".global" || word == ".const")) {
      read_global();
    } else {
      tokens_.refuse("unknown directive", word);
    }
    tokens_.expect(";");
  }

  void read_global() {
    const Variable variable = read_variable(tokens_);
    const uint64_t address = module_.variables.emplace_back(memory_.allocate(variable.size));
    globals_[variable.name] = {false, address};
    std::byte* bytes = memory_.find(address, variable.size);
    std::fill_n(bytes, variable.size, std::byte{0});
    if (!tokens_.accept("=")) return;
    const bool list = tokens_.accept("{");
    for (size_t offset = 0; offset < variable.size && tokens_.at_number(); offset += variable.element_size) {
      const uint64_t bits = tokens_.number();
      std::memcpy(bytes + offset, &bits, variable.element_size);
    }
    if (list) tokens_.expect("}");
  }

  void read_function(bool entry) {
    std::vector<Variable> parameters = read_parameters(tokens_);
    const std::string_view name = tokens_.next();
    for (Variable& parameter : read_parameters(tokens_)) parameters.push_back(std::move(parameter));
    const unsigned thread_limit = read_thread_limit();
    if (tokens_.accept(";")) return;
    tokens_.expect("{");
    functions_[name] = {std::move(parameters), tokens_.cursor};
    if (entry) module_.kernels.push_back({.name = std::string(name), .thread_limit = thread_limit});
    for (int depth = 1; depth > 0;) {
      const std::string_view token = tokens_.next();
      depth += (token == "{") - (token == "}");
    }
  }

  unsigned read_thread_limit() {
    uint64_t limit = most_threads;
    while (tokens_.peek().starts_with('.')) {
      const std::string_view word = tokens_.next();
      uint64_t product = 1;
      while (tokens_.at_number()) product *= tokens_.number();
      if (word == ".maxntid") {
        limit = std::min(limit, product);
      } else if (word != ".minnctapersm" && word != ".maxnreg" && word != ".noreturn") {
        tokens_.refuse("unknown directive", word);
      }
    }
    return limit;
  }

  Module& module_;
  Memory& memory_;
  Tokens tokens_;
  Scope globals_;
  Functions functions_;
  size_t shared_bytes_ = 0;
};

}  // namespace

Module decode_module(std::string text, Memory& memory) {
  Module module{std::move(text)};
  try {
    ModuleReader(module, memory).read();
  } catch (const Failure&) {
    for (const uint64_t address : module.variables) memory.release(address);
    throw;
  }
  return module;
}

}  // namespace jacana::test_gpu
