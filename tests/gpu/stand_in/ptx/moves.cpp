#include "tests/gpu/stand_in/ptx/decoder.hpp"

namespace jacana::test_gpu {
namespace {

/// The type of each operand between the braces ahead.
Type part_type(Decoder& d) {
  const size_t start = d.tokens.cursor;
  d.tokens.skip_past("}");
  const size_t parts = d.tokens.cursor - start - 1;
  d.tokens.cursor = start;
  if ((parts != 2 && parts != 4) || parts > d.type().size) d.tokens.refuse("unknown vector");
  return {Type::unsigned_integer, static_cast<unsigned>(d.type().size / parts)};
}

bool unpack(Decoder& d) {
  const Type part = part_type(d);
  std::vector<Slot> outputs;
  while (!d.tokens.accept("}")) outputs.push_back(d.output(part));
  const Slot whole = d.input(type_of<uint64_t>);
  for (size_t index = 0; index < outputs.size(); ++index) {
    d.map(outputs[index], {whole, d.literal(index * part.size * 8, type_of<uint64_t>)},
          [](uint64_t bits, uint64_t shift) { return static_cast<uint32_t>(bits >> (shift & 63)); });
  }
  return true;
}

template <class T>
bool move(Decoder& d) {
  const Slot output = d.output(type_of<T>);
  Slot source = 0;
  if (d.tokens.accept("{")) {
    // Each part enters at the top and pushes the earlier ones down.
    const Type part = part_type(d);
    const Slot width = d.literal(part.size * 8, type_of<T>);
    const Slot top = d.literal((d.type().size - part.size) * 8, type_of<T>);
    source = d.literal(0, type_of<T>);
    while (!d.tokens.accept("}")) {
      const Slot earlier = std::exchange(source, d.new_slot(type_of<T>));
      d.map(source, {earlier, d.input(part), width, top}, [](T low, uint32_t high, T down, T up) -> T {
        return (low >> down % width_of<T>) | ((high & ((T{1} << down % width_of<T>)-1)) << up % width_of<T>);
      });
    }
  } else {
    source = d.input(d.type());
  }
  return d.map(output, {source}, [](T bits) { return bits; });
}

bool convert_address(Decoder& d) {
  const bool from_generic = d.take("to");
  const std::optional<Space> space = d.take_space();
  if (!space || !d.type().is_wide()) return false;
  const Slot output = d.output(d.type());
  return d.map(output,
               {d.input(d.type()), d.literal(from_generic ? -window(*space) : window(*space), d.type())},
               [](uint64_t address, uint64_t shift) { return address + shift; });
}

}  // namespace

bool decode_moves(Decoder& d) {
  if (d.is("cvta")) return convert_address(d);
  if (d.is("mov") && d.tokens.accept("{")) return unpack(d);
  if (!d.is("mov") && !d.is("selp")) return false;
  return with_type<uint32_t, uint64_t>(
      d.type().is_wide() ? type_of<uint64_t> : type_of<uint32_t>, [&]<class T>(T) {
        if (d.is("mov")) return move<T>(d);
        return d.map([](T a, T b, uint32_t first) { return first != 0 ? a : b; });
      });
}

}  // namespace jacana::test_gpu
