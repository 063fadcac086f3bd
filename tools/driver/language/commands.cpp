#include "tools/driver/language/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "jacana/inspect.hpp"
#include "jacana/sparse.hpp"
#include "tools/driver/language/help.hpp"
#include "tools/driver/language/names.hpp"
#include "tools/driver/text/display.hpp"
#include "tools/table/class.hpp"
#include "tools/table/closure.hpp"
#include "tools/table/nest.hpp"

namespace jacana::driver {
namespace {

using tools::Value;
using Operand = ColonCommand::Operand;
using Takes = ColonCommand::Takes;

/// While one lives, a jitted function leaves its work deferred: a result in memory has nothing to explain.
class Explaining {
 public:
  Explaining() : outer_(std::exchange(active, true)) {}
  Explaining(const Explaining&) = delete;
  Explaining& operator=(const Explaining&) = delete;
  ~Explaining() { active = outer_; }

  static inline bool active = false;

 private:
  bool outer_;
};

class TransparentJit final : public tools::Builtin {
 public:
  explicit TransparentJit(const Builtin& plain) : Builtin(plain) {}

  Value call(const tools::Arguments& arguments) const override {
    return tools::closure(
        {Builtin::call(arguments)}, [](const tools::Callable& jitted, const tools::Arguments& given) {
          const auto* inner =
              Explaining::active ? dynamic_cast<const tools::Closure*>(jitted.value.object()) : nullptr;
          return inner ? tools::Callable{inner->wrapped()}(given) : jitted(given);
        });
  }
};

Tensors tensors_in(const Value& nest) {
  Tensors tensors;
  tools::map_leaves(nest, [&](const Value& leaf) {
    if (const auto* tensor = leaf.get<Tensor>()) tensors.push_back(*tensor);
    if (const auto* matrix = tools::held_by<SparseMatrix>(leaf)) tensors.push_back(matrix->data());
    return leaf;
  });
  return tensors;
}

std::string duration_text(double seconds) {
  if (seconds >= 1) return fmt::format("{:.2f} s", seconds);
  return seconds >= 1e-3 ? fmt::format("{:.2f} ms", 1e3 * seconds) : fmt::format("{:.1f} us", 1e6 * seconds);
}

std::string timing(std::string_view /*name*/, const Operand& operand) {
  const Stats before = stats();
  const auto start = std::chrono::steady_clock::now();
  eval(tensors_in(operand()));
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  const Stats after = stats();
  return fmt::format(
      "{}, of which {} compiling; kernels compiled {}, launched {}; {} bytes allocated",
      duration_text(elapsed.count()), duration_text(after.compile_seconds - before.compile_seconds),
      after.kernels_compiled - before.kernels_compiled, after.kernel_launches - before.kernel_launches,
      after.bytes_allocated - before.bytes_allocated);
}

std::string counters(std::string_view /*name*/, const Operand& /*operand*/) {
  const tools::ContainerPtr counts = builtin_names().at("stats").object()->call({}).open();
  std::string text;
  for (std::size_t i = 0; i < counts->items.size(); ++i)
    text += fmt::format("{}{:<22}{}", i > 0 ? "\n" : "", display(counts->keys[i]), display(counts->items[i]));
  return text;
}

std::string explanation(std::string_view name, const Operand& operand) {
  const Explaining explaining;
  const Value value = operand();
  const Tensors tensors = tensors_in(value);
  if (tensors.empty()) {
    throw TypeError(
        fmt::format(":{0} shows the work behind a tensor, but this is a {1}. Write a call, as in "
                    ":{0} f(x).",
                    name, value.type_name()));
  }
  std::string text;
  for (std::size_t i = 0; i < tensors.size(); ++i)
    text += (tensors.size() > 1 ? fmt::format("result {}:\n", i + 1) : "") + explain(tensors[i], name);
  return text.erase(text.find_last_not_of('\n') + 1);
}

constexpr std::array commands = {
    ColonCommand{"time", Takes::statement, "runs it to the end, and says how long that took", timing},
    ColonCommand{"stats", Takes::nothing, "the counters since reset_stats()", counters},
    ColonCommand{"graph", Takes::expression, "the operations that it would take", explanation},
    ColonCommand{"kernels", Takes::expression, "the loops that they fuse into", explanation},
    ColonCommand{"asm", Takes::expression, "the machine code of those", explanation},
    ColonCommand{"cuda", Takes::expression, "the CUDA source of those, which needs no GPU", explanation},
    ColonCommand{"help", Takes::nothing, "the same as help()",
                 [](std::string_view, const Operand&) { return help_text({}); }},
};

}  // namespace

std::span<const ColonCommand> colon_commands() { return commands; }

const ColonCommand* colon_command(std::string_view name) {
  const auto* found = std::ranges::find(commands, name, &ColonCommand::name);
  return found == commands.end() ? nullptr : found;
}

Value transparent_jit(const Value& jit) {
  return tools::ObjectPtr(
      std::make_shared<const TransparentJit>(dynamic_cast<const tools::Builtin&>(*jit.object())));
}

}  // namespace jacana::driver
