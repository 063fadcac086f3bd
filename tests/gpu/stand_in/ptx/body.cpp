// The scopes and the control flow of a function.
#include "tests/gpu/stand_in/ptx/declarations.hpp"

namespace jacana::test_gpu {
namespace {

constexpr size_t most_parameter_bytes = 32764;
constexpr int deepest_call = 32;

void jump(Warp& warp, const Instruction& instruction) { warp.next = instruction.immediate; }

template <bool when>
void branch(Warp& warp, const Instruction& instruction) {
  const Mask holds = warp.where(instruction.operands[0]);
  const Mask taken = when ? holds : warp.active & ~holds;
  if (taken == warp.active) {
    jump(warp, instruction);
  } else if (taken != 0) {
    warp.set_aside(taken, instruction.immediate);
  }
}

void exit_lanes(Warp& warp, const Instruction&) {
  warp.live &= ~warp.active;
  warp.waiting = 0;  // They may have been waiting for these.
  warp.active = warp.stop = 0;
}

void trap(Warp&, const Instruction&) { fail(CUDA_ERROR_LAUNCH_FAILED, "a trap"); }

class BodyReader {
 public:
  BodyReader(Decoder& decoder, const Functions& functions)
      : decoder_(decoder), tokens_(decoder.tokens), kernel_(decoder.kernel), functions_(functions) {}

  void read_entry(const Function& entry) {
    Scope parameters;
    for (const Variable& variable : entry.parameters) {
      const Symbol symbol = parameters[variable.name] =
          place(variable, Space::param, kernel_.parameter_bytes);
      kernel_.parameters.push_back({symbol.value, variable.size});
    }
    read_body(entry, std::move(parameters), 0);
    decoder_.emit(exit_lanes, {}, {});
    if (kernel_.parameter_bytes > most_parameter_bytes) tokens_.refuse("too many bytes of parameters");
    if (kernel_.shared_bytes > most_shared_bytes) tokens_.refuse("too much shared memory");
    reuse_slots(kernel_, decoder_.wide, block_starts_);
  }

 private:
  /// The labels of one copy of a function. Its end has the empty name.
  struct Labels {
    std::map<std::string_view, uint32_t> places;
    std::map<std::string_view, std::vector<std::string_view>> tables;
    std::vector<std::pair<size_t, std::string_view>> uses;
  };

  uint32_t start_block() { return block_starts_.emplace_back(kernel_.code.size()); }

  void read_body(const Function& function, Scope parameters, int depth) {
    if (depth > deepest_call) tokens_.refuse("calls nest too deeply");
    const size_t outer_scopes = decoder_.scopes.size();
    decoder_.scopes.push_back(std::move(parameters));
    tokens_.cursor = function.body;
    Labels labels;
    while (decoder_.scopes.size() > outer_scopes) read_statement(labels, depth);
    labels.places[""] = start_block();
    for (const auto& [use, label] : labels.uses) {
      if (!labels.places.contains(label)) tokens_.refuse("unknown label", label);
      kernel_.code[use].immediate = labels.places[label];
    }
  }

  void read_statement(Labels& labels, int depth) {
    const std::string_view word = tokens_.next();
    if (word == "{") {
      decoder_.scopes.emplace_back();
    } else if (word == "}") {
      decoder_.scopes.pop_back();
    } else if (word.starts_with('.')) {
      read_directive(word);
    } else if (tokens_.accept(":")) {
      read_label(word, labels);
    } else if (word == "@") {
      read_guarded(labels, depth);
    } else {
      read_instruction(word, labels, depth);
    }
  }

  void read_directive(std::string_view word) {
    Scope& scope = decoder_.scopes.back();
    if (word == ".pragma") {
      tokens_.next();
    } else if (word == ".reg") {
      read_registers(scope);
    } else if (word == ".shared") {
      const Variable variable = read_variable(tokens_);
      scope[variable.name] = place(variable, Space::shared, kernel_.shared_bytes);
    } else if (word == ".local" || word == ".param") {
      const Variable variable = read_variable(tokens_);
      scope[variable.name] = place(variable, Space::local, kernel_.local_bytes);
    } else {
      tokens_.refuse("unknown directive", word);
    }
    tokens_.expect(";");
  }

  void read_registers(Scope& scope) {
    const Type type = read_type(tokens_);
    while (tokens_.peek() != ";") {
      const std::string name(tokens_.next());
      if (!tokens_.accept("<")) {
        scope[name] = {true, decoder_.new_slot(type)};
        continue;
      }
      for (uint64_t index = tokens_.number(); index-- > 0;) {
        scope[name + std::to_string(index)] = {true, decoder_.new_slot(type)};
      }
      tokens_.expect(">");
    }
  }

  void read_label(std::string_view name, Labels& labels) {
    if (tokens_.accept(".branchtargets")) {
      while (!tokens_.accept(";")) labels.tables[name].push_back(tokens_.next());
    } else if (!labels.places.emplace(name, start_block()).second) {
      tokens_.refuse("a second label", name);
    }
  }

  void emit_branch(Handler run, std::initializer_list<Slot> inputs, std::string_view label, Labels& labels) {
    labels.uses.emplace_back(kernel_.code.size(), label);
    decoder_.emit(run, {}, inputs);
    start_block();
  }

  /// A guard on anything but a branch becomes a branch round it.
  void read_guarded(Labels& labels, int depth) {
    const bool when = !tokens_.accept("!");
    const Slot guard = decoder_.input(type_of<bool>);
    if (tokens_.accept("bra") || tokens_.accept("bra.uni")) {
      emit_branch(when ? branch<true> : branch<false>, {guard}, tokens_.next(), labels);
      tokens_.expect(";");
      return;
    }
    decoder_.emit(when ? branch<false> : branch<true>, {}, {guard});
    const size_t skip = start_block() - 1;
    read_instruction(tokens_.next(), labels, depth);
    kernel_.code[skip].immediate = start_block();
  }

  void read_instruction(std::string_view opcode, Labels& labels, int depth) {
    if (opcode.ends_with(".uni")) opcode.remove_suffix(4);
    if (opcode == "bra") {
      emit_branch(jump, {}, tokens_.next(), labels);
    } else if (opcode == "ret") {
      emit_branch(depth == 0 ? exit_lanes : jump, {}, "", labels);
    } else if (opcode == "exit" || opcode == "trap") {
      decoder_.emit(opcode == "exit" ? exit_lanes : trap, {}, {});
    } else if (opcode == "brx.idx") {
      read_indexed_branch(labels);
    } else if (opcode == "call") {
      read_call(depth);
    } else {
      decoder_.statement(opcode);
      return;
    }
    tokens_.expect(";");
  }

  void read_indexed_branch(Labels& labels) {
    const Slot index = decoder_.input(type_of<uint32_t>);
    uint32_t position = 0;
    for (const std::string_view label : labels.tables[tokens_.next()]) {
      const Slot chosen = decoder_.new_slot(type_of<bool>);
      decoder_.map(chosen, {index, decoder_.literal(position++, type_of<uint32_t>)},
                   [](uint32_t a, uint32_t b) { return a == b; });
      emit_branch(branch<true>, {chosen}, label, labels);
    }
    decoder_.emit(trap, {}, {});
  }

  void read_call(int depth) {
    std::vector<Symbol> arguments;
    const auto read_arguments = [&] {
      if (!tokens_.accept("(")) return;
      while (!tokens_.accept(")")) arguments.push_back(decoder_.symbol(tokens_.next()));
    };
    read_arguments();
    const std::string_view name = tokens_.next();
    read_arguments();
    const auto callee = functions_.find(name);
    if (callee == functions_.end() || callee->second.parameters.size() != arguments.size()) {
      tokens_.refuse("unknown function", name);
    }
    Scope parameters;
    for (size_t index = 0; index < arguments.size(); ++index) {
      parameters[callee->second.parameters[index].name] = arguments[index];
    }
    const size_t resume = tokens_.cursor;
    read_body(callee->second, std::move(parameters), depth + 1);
    tokens_.cursor = resume;
  }

  Decoder& decoder_;
  Tokens& tokens_;
  Kernel& kernel_;
  const Functions& functions_;
  std::vector<uint32_t> block_starts_;
};

}  // namespace

void decode_entry(Decoder& decoder, const Functions& functions) {
  BodyReader(decoder, functions).read_entry(functions.at(decoder.kernel.name));
}

}  // namespace jacana::test_gpu
