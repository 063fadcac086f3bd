#include "tests/gpu/stand_in/ptx/decoder.hpp"

#include <algorithm>
#include <cfenv>
#include <functional>

namespace jacana::test_gpu {
namespace {

void set_rounding(Warp&, const Instruction& instruction) { std::fesetround(instruction.immediate); }

}  // namespace

std::optional<Type> parse_type(std::string_view name) {
  static constexpr std::pair<std::string_view, Type> types[] = {
      {"b32", type_of<uint32_t>}, {"b64", type_of<uint64_t>}, {"b16", type_of<uint16_t>},
      {"b8", type_of<uint8_t>},   {"u32", type_of<uint32_t>}, {"u64", type_of<uint64_t>},
      {"u16", type_of<uint16_t>}, {"u8", type_of<uint8_t>},   {"s32", type_of<int32_t>},
      {"s64", type_of<int64_t>},  {"s16", type_of<int16_t>},  {"s8", type_of<int8_t>},
      {"f32", type_of<float>},    {"f64", type_of<double>},   {"f16", type_of<Half>},
      {"bf16", type_of<Brain>},   {"pred", type_of<bool>}};
  for (const auto& [spelling, type] : types) {
    if (name == spelling) return type;
  }
  return std::nullopt;
}

Decoder::Decoder(Tokens& tokens, Kernel& kernel, Scope globals) : tokens(tokens), kernel(kernel) {
  globals.insert({{"%tid.x", {true, thread_slot}},
                  {"%ntid.x", {true, threads_slot}},
                  {"%ctaid.x", {true, block_slot}},
                  {"%nctaid.x", {true, blocks_slot}},
                  {"%laneid", {true, lane_slot}},
                  {"WARP_SZ", {false, warp_size}}});
  scopes.push_back(std::move(globals));
}

void Decoder::split(std::string_view opcode) {
  modifiers_.clear();
  types_.clear();
  operation_ = opcode.substr(0, opcode.find('.'));
  for (opcode.remove_prefix(operation_.size()); !opcode.empty();) {
    const std::string_view part = opcode.substr(1, opcode.find('.', 1) - 1);
    opcode.remove_prefix(part.size() + 1);
    if (const auto type = parse_type(part)) {
      types_.push_back(*type);
    } else {
      modifiers_.push_back(part);
    }
  }
}

void Decoder::statement(std::string_view opcode) {
  split(opcode);
  const bool known =
      decode_collective(*this) ||
      (!types_.empty() &&
       (decode_moves(*this) || decode_access(*this) || decode_conversion(*this) || decode_comparison(*this) ||
        decode_floating(*this) || decode_integer(*this) || decode_bitwise(*this)));
  if (!known) tokens.refuse("unknown instruction", opcode);
  if (!modifiers_.empty()) tokens.refuse("unknown modifier", modifiers_[0]);
  tokens.expect(";");
  for (const Instruction& instruction : afterwards_) emit(instruction);
  afterwards_.clear();
}

bool Decoder::take(std::string_view modifier) { return std::erase(modifiers_, modifier) != 0; }

Type Decoder::type() const {
  if (types_.empty()) tokens.refuse("a type is missing");
  return types_.back();
}

Type Decoder::first_type() const { return types_.size() > 1 ? types_.front() : type(); }

bool Decoder::take_rounding() {
  if (take("rn")) return true;
  const int mode = take("rz")   ? FE_TOWARDZERO
                   : take("rm") ? FE_DOWNWARD
                   : take("rp") ? FE_UPWARD
                                : FE_TONEAREST;
  if (mode == FE_TONEAREST) return false;
  afterwards_.push_back({.run = set_rounding, .immediate = FE_TONEAREST});
  return emit(set_rounding, {}, {}, mode);
}

std::optional<Space> Decoder::take_space() {
  if (take("global") || take("const")) return Space::global;
  if (take("shared")) return Space::shared;
  if (take("local")) return Space::local;
  if (take("param")) return Space::param;
  return std::nullopt;
}

const Symbol& Decoder::symbol(std::string_view name) const {
  const std::string key(name);
  for (auto scope = scopes.rbegin(); scope != scopes.rend(); ++scope) {
    if (const auto found = scope->find(key); found != scope->end()) return found->second;
  }
  tokens.refuse("unknown name", name);
}

Slot Decoder::new_slot(Type type) {
  wide.push_back(type.is_wide());
  return kernel.slots++;
}

Slot Decoder::literal(uint64_t bits, Type type) {
  const auto [entry, is_new] = literals_.try_emplace({bits, type.is_wide()});
  if (is_new) {
    entry->second = new_slot(type);
    kernel.literals.push_back({entry->second, bits, type.is_wide()});
  }
  return entry->second;
}

Slot Decoder::output(Type type) {
  if (tokens.accept("_")) return new_slot(type);
  const Symbol& target = symbol(tokens.next());
  if (!target.is_register || target.value < special_slots) tokens.refuse("the output is no register");
  if (wide[target.value] == type.is_wide()) return target.value;
  if (!wide[target.value]) tokens.refuse("the output is too narrow");
  const Slot narrow = new_slot(type);
  const Handler extend = type.kind == Type::signed_integer ? lanewise<std::identity, int64_t, int32_t>
                                                           : lanewise<std::identity, uint64_t, uint32_t>;
  afterwards_.push_back({.run = extend, .operands{Slot(target.value), narrow}, .outputs = 1, .count = 2});
  return narrow;
}

Slot Decoder::second_output() { return tokens.accept("|") ? output(type_of<bool>) : new_slot(type_of<bool>); }

Slot Decoder::input(Type type) {
  if (tokens.at_number()) {
    const std::string_view text = tokens.peek();
    if (type.kind == Type::floating && !text.starts_with(type.is_wide() ? "0d" : "0f")) {
      tokens.refuse("a literal of another type:", text);
    }
    const uint64_t bits = tokens.number();
    return literal(type.kind == Type::predicate ? bits != 0 : bits, type);
  }
  if (tokens.accept("!")) {
    const Slot negated = new_slot(type);
    map(negated, {input(type)}, [](uint32_t holds) { return holds ^ 1; });
    return negated;
  }
  const Symbol& source = symbol(tokens.next());
  if (!source.is_register) return literal(source.value + (tokens.accept("+") ? tokens.number() : 0), type);
  if (wide[source.value] == type.is_wide()) return source.value;
  const Slot resized = new_slot(type);
  emit(wide[source.value] ? lanewise<std::identity, uint32_t, uint64_t>
                          : lanewise<std::identity, uint64_t, uint32_t>,
       {resized}, {Slot(source.value)});
  return resized;
}

Address Decoder::address(Space space) {
  tokens.expect("[");
  int64_t offset = 0;
  if (!tokens.at_number()) {
    const Symbol& base = symbol(tokens.peek());
    // This also finds the parameters of a call, which are kept in local memory.
    if (!base.is_register) space = base.space;
  }
  const Slot base = input(type_of<uint64_t>);
  if (tokens.accept("+")) offset = static_cast<int64_t>(tokens.number());
  tokens.expect("]");
  return {base, offset, space};
}

bool Decoder::emit(Instruction instruction) {
  instruction.position = tokens.position();
  kernel.code.push_back(instruction);
  return true;
}

bool Decoder::emit(Handler run, std::initializer_list<Slot> outputs, std::initializer_list<Slot> inputs,
                   int64_t immediate) {
  Instruction instruction{.run = run, .immediate = immediate};
  for (const Slot slot : outputs) instruction.operands.at(instruction.count++) = slot;
  instruction.outputs = instruction.count;
  for (const Slot slot : inputs) instruction.operands.at(instruction.count++) = slot;
  return emit(instruction);
}

bool Decoder::take_operands(Handler run, Type result, std::initializer_list<Type> inputs) {
  Instruction instruction{.run = run, .operands{output(result)}, .outputs = 1, .count = 1};
  for (const Type type : inputs) instruction.operands.at(instruction.count++) = input(type);
  return emit(instruction);
}

}  // namespace jacana::test_gpu
