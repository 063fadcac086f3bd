#pragma once

#include <functional>
#include <memory_resource>

#include "jit/ir/compiled_kernel.hpp"
#include "jit/ir/value.hpp"
#include "jit/passes/schedule.hpp"

namespace jacana::exec {

/// The settings that decide what a graph compiles to.
struct Target {
  ir::Isa isa = ir::Isa::portable;
  bool fusion = true;
  std::int64_t tile_bytes = 0;
  ir::Device device = ir::Device::cpu;

  static Target current(ir::Device device = ir::Device::cpu);
  passes::Schedule schedule(const ir::Graph& graph, bool explains = false) const;
  void encode(ir::Key& key) const;
};

/// One step of a program, which finds its buffers by slot.
using Action = std::function<void(void* const* slots)>;

class Replays;

/// A graph compiled for one device: a list of launches over buffer slots. Immutable, so threads may share it.
class Program {
 public:
  Program(const ir::Graph& graph, Target target);

  Target target() const { return target_; }

  /// Allocates the outputs and computes them, or on a GPU queues that. An output may share an input's buffer,
  /// or another output's. Each input and output is on the device that its node of the graph names.
  std::vector<ir::Buffer> run(std::span<const ir::Buffer> inputs) const;

  /// Room for the intermediates of a program, to run it many times.
  class Frame {
   public:
    explicit Frame(const Program& program);
    /// No output may overlap an input. All are on the program's device.
    void run(std::span<const void* const> inputs, std::span<void* const> outputs);

   private:
    friend class Program;
    /// `replays` may stand in for the actions.
    void execute(Replays* replays = nullptr);

    const Program& program_;
    std::pmr::vector<void*> slots_;
    std::pmr::vector<std::shared_ptr<void>> intermediates_;
  };

 private:
  std::vector<ir::Buffer> run_in_place(std::span<const ir::Buffer> inputs) const;

  Target target_;
  /// Its steps have become `actions_`.
  passes::Schedule schedule_;
  std::vector<Action> actions_;
  /// These three are for a GPU.
  std::vector<ir::Device> input_devices_;
  std::vector<ir::Device> output_devices_;
  std::shared_ptr<Replays> replays_;
};

/// Compiles a graph, and counts the time.
std::shared_ptr<const Program> compile(const ir::Graph& graph, Target target);

}  // namespace jacana::exec
