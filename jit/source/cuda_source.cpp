#include "jit/source/cuda_source.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "jit/source/expressions.hpp"
#include "jit/source/packs.hpp"
#include "jit/source/prelude.hpp"
#include "jit/source/statements.hpp"

namespace jacana::cuda {
namespace {

using namespace ir;
using namespace source;

/// Writes the body of the loop over tasks.
/// In a team, the lanes past the end of the vector loop skip its body; otherwise the thread is all there is.
class TaskWriter final : Statements {
 public:
  TaskWriter(const Kernel& kernel, const Mapping& mapping) : Statements(kernel, 2), mapping_(mapping) {}

  std::string run() {
    const int loops = mapping_.independent_loops;
    const int width = mapping_.width;
    line("u64 rest = task;");
    for (int loop = loops - 1; loop >= 0; --loop) {
      const bool widened = width > 1 && loop == loops - 1;
      const std::string count =
          widened ? fmt::format("(({} + {}) / {})", extent(loop), width - 1, width) : extent(loop);
      line("i64 i{} = {}{};", loop, loop == 0 ? "rest" : "rest % " + count,
           widened ? fmt::format(" * {}", width) : "");
      if (loop > 0) line("rest /= {};", count);
    }
    if (width == 1) {
      lanes(1);
      return text();
    }
    line("if (i{} + {} <= {}) {{", loops - 1, width, extent(loops - 1));
    lanes(width);
    line("}} else {{");
    line("#pragma unroll 1");
    line("for (; i{0} < {1}; ++i{0}) {{", loops - 1, extent(loops - 1));
    lanes(1);
    line("}}");
    line("}}");
    return text();
  }

 private:
  std::string extent(int loop) const {
    return fmt::format("a{}", mapping_.argument_count - 1 - mapping_.independent_loops + loop);
  }
  static std::string name_of(Occurrence value) {
    if (value.id == no_value) return "";
    return value.lane == 0 ? fmt::format("v{}", value.id) : fmt::format("v{}_{}", value.id, value.lane);
  }
  std::string name(ValueId id) override { return name_of({lane_, id}); }
  std::string lane() const override { return mapping_.team > 1 ? "lane" : std::to_string(lane_); }

  /// The whole kernel, once for each lane that the thread takes.
  void lanes(int width) {
    packs_ = find_packs(kernel(), width);
    for (lane_ = 0; lane_ < width; ++lane_) {
      loops_opened_ = 0;
      for (ValueId id = 0; id < std::ssize(kernel().instructions); ++id) instruction(id);
    }
  }

  void instruction(ValueId id) override {
    const Instruction& own = at(id);
    if (own.op == Op::barrier) return line("__syncthreads();");
    if (own.op == Op::address && own.immediate == mapping_.local_argument)
      return line("char* {} = local + {};", name(id), name(own.operands[0]));
    Statements::instruction(id);
  }

  std::string value_of(const Instruction& own) override {
    const auto [a, b, c] = own.operands;
    switch (own.op) {
      case Op::argument: return fmt::format("a{}", own.immediate);
      // Only an independent loop has these bounds, and its counter comes from the task.
      case Op::range_begin:
      case Op::range_end: return "0";
      case Op::fold_lanes: return fold(own);
      case Op::shuffle:
        if (!in_team_loop_) return fmt::format("__shfl_sync(~0u, {}, {})", name(a), name(b));
        return fmt::format("__shfl_sync(active, {}, min((i32){}, __popc(active) - 1))", name(a), name(b));
      default: return Statements::value_of(own);
    }
  }

  std::string fold(const Instruction& own) {
    const std::string combine =
        fmt::format("[]({0} x, {0} y) -> {0} {{ return {1}; }}", type_name(own.type),
                    expression(static_cast<Op>(own.immediate), own.type, own.type, "x", "y"));
    std::string of_warp = fmt::format("fold_warp({}, {})", name(own.operands[0]), combine);
    if (mapping_.team == warp_lanes) return of_warp;
    return fmt::format("fold_block<{}>({}, {})", mapping_.team / warp_lanes, of_warp, combine);
  }

  bool open_region(ValueId id) override {
    const Instruction& own = at(id);
    const auto [a, b, c] = own.operands;
    const bool is_loop = own.op == Op::loop || own.op == Op::vector_loop;
    if (is_loop && loops_opened_ < mapping_.independent_loops) {
      define(id, fmt::format("i{}", loops_opened_++));
      return false;
    }
    if (own.op != Op::vector_loop) return Statements::open_region(id);
    line("for (i64 {0} = {1}; {0} < {2}; {0} += {3}) {{", name(id), name(a), name(b), mapping_.team);
    if (shuffles_) line("u32 active = __ballot_sync(~0u, {} + lane < {});", name(id), name(b));
    line("if ({} + lane >= {}) continue;", name(id), name(b));
    in_team_loop_ = true;
    return true;
  }

  void close_region(ValueId opener, ValueId again) override {
    if (at(opener).op == Op::vector_loop) in_team_loop_ = false;
    Statements::close_region(opener, again);
  }

  const Pack* pack_of(ValueId id) const {
    const auto found = packs_.find({lane_, id});
    return found == packs_.end() ? nullptr : &found->second;
  }
  std::string pack_type(ValueId id, const Pack& pack) const {
    return fmt::format("Pack<{}, {}>", type_name(access_of(id).storage), pack.size());
  }
  std::int64_t place_in(const Pack& pack, ValueId id) const {
    return std::ranges::find(pack, Occurrence{lane_, id}) - pack.begin();
  }

  /// A pack is loaded where its first member is, and stored where its last is.
  void load(ValueId id) override {
    const Access& access = access_of(id);
    if (const Pack* pack = pack_of(id)) {
      const Occurrence first = std::ranges::min(*pack);
      if (first == Occurrence{lane_, id}) {
        line("auto {}_pack = load_pack<{}>({});", name_of(first), pack_type(id, *pack),
             address(access, -place_in(*pack, id)));
      }
      define(id, widened(access.storage, fmt::format("{}_pack.at[{}]", name_of(first), place_in(*pack, id))));
      return;
    }
    Statements::load(id);
  }

  void write(ValueId id) override {
    const Instruction& own = at(id);
    const Access& access = access_of(id);
    if (const Pack* pack = pack_of(id)) {
      if (std::ranges::max(*pack) != Occurrence{lane_, id}) return;
      std::string values;
      for (const auto [lane, member] : *pack)
        values += narrowed(access.storage, name_of({lane, at(member).operands[0]})) + ", ";
      line("store_pack({}, {}{{{{{}}}}});", address(access, -place_in(*pack, id)), pack_type(id, *pack),
           values);
      return;
    }
    const bool once = mapping_.team > 1 && !in_team_loop_;
    if (once) line("if (lane == 0) {{");
    if (own.op == Op::atomic_add) {
      line("atomicAdd({}, {});", address(access), name(own.operands[0]));
    } else if (own.op == Op::atomic_max) {
      line("atomicMax((i64*)({}), (i64){});", address(access), name(own.operands[0]));
    } else {
      Statements::write(id);
    }
    if (once) line("}}");
  }

  const Mapping& mapping_;
  bool shuffles_ = contains(kernel(), Op::shuffle);
  std::map<Occurrence, Pack> packs_;
  int lane_ = 0;
  int loops_opened_ = 0;
  bool in_team_loop_ = false;
};

std::string heading_of(const Kernel& kernel, const Mapping& mapping) {
  std::vector<std::string> types(mapping.argument_count, "i64");
  std::vector<bool> read(types.size());
  std::vector<bool> written(types.size());
  for (const Instruction& instruction : kernel.instructions) {
    if (!is_memory(instruction.op)) continue;
    const Access& access = kernel.accesses[instruction.immediate];
    (instruction.op == Op::load ? read : written)[access.buffer] = true;
    // What is both read and written passes between threads.
    types[access.buffer] =
        fmt::format("{}{}*{}", written[access.buffer] ? "" : "const ", type_name(access.storage),
                    read[access.buffer] && written[access.buffer] ? "" : " __restrict__");
  }
  // Told that one block at a time will do, ptxas does not spill to make room for more.
  std::string text = fmt::format("\nextern \"C\" __global__ void __launch_bounds__({}, 1) {}(",
                                 mapping.block_threads(), entry_name);
  if (mapping.arguments_in_memory()) text += "const i64* __restrict__ arguments) {\n";
  for (int i = 0; i < mapping.argument_count; ++i) {
    text += mapping.arguments_in_memory()
                ? fmt::format("#define a{0} (({1})arguments[{0}])\n", i, types[i])
                : fmt::format("\n    {} a{}{}", types[i], i, i + 1 < mapping.argument_count ? "," : ") {\n");
  }
  if (mapping.local_bytes > 0)
    text += fmt::format("  __shared__ __align__(16) char local[{}];\n", mapping.local_bytes);
  return text;
}

}  // namespace

std::string source_of(const Kernel& kernel, const Mapping& mapping) {
  const std::string code = fmt::format(
      "{0}{1}  const int lane = threadIdx.x % {2};\n"
      "#pragma unroll 1\n"
      "  for (u64 task = (u64)blockIdx.x * {3} + threadIdx.x / {2}; task < a{4}; task += (u64)gridDim.x * "
      "{3}) {{\n"
      "{5}  }}\n}}\n",
      tables_of(kernel, "__device__ const", "table"), heading_of(kernel, mapping), mapping.team,
      mapping.block_threads() / mapping.team, mapping.argument_count - 1, TaskWriter(kernel, mapping).run());
  return prelude_for(code, Language::cuda) + code;
}

}  // namespace jacana::cuda
