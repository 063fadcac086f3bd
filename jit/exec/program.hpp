#pragma once

#include <functional>

#include "jit/ir/compiled_kernel.hpp"
#include "jit/ir/value.hpp"
#include "jit/passes/schedule.hpp"

namespace jacana::exec {

/// The settings that decide what a graph compiles to.
struct Target {
  ir::Isa isa = ir::Isa::portable;
  bool fusion = true;
  std::int64_t tile_bytes = 0;

  static Target current();
  void encode(ir::Key& key) const;
};

/// One step of a program, which finds its buffers by slot.
using Action = std::function<void(void* const* slots)>;

/// A graph compiled for the CPU: a list of launches over buffer slots. Immutable, so threads may share it.
class Program {
 public:
  Program(const ir::Graph& graph, Target target);

  Target target() const { return target_; }

  /// Allocates the outputs and computes them. An output may share an input's buffer, or another output's.
  std::vector<ir::Buffer> run(std::span<const ir::Buffer> inputs) const;

  /// Room for the intermediates of a program, to run it many times.
  class Frame {
   public:
    explicit Frame(const Program& program);
    /// No output may overlap an input.
    void run(std::span<const void* const> inputs, std::span<void* const> outputs);

   private:
    friend class Program;
    void execute();

    const Program& program_;
    std::vector<void*> slots_;
    std::vector<std::shared_ptr<void>> intermediates_;
  };

 private:
  Target target_;
  /// Its steps have become `actions_`.
  passes::Schedule schedule_;
  std::vector<Action> actions_;
};

/// Compiles a graph, and counts the time.
std::shared_ptr<const Program> compile(const ir::Graph& graph, Target target);

}  // namespace jacana::exec
