#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>

#include "jacana/compiled.hpp"
#include "jit/base/ieee_mode.hpp"
#include "jit/base/scratch_pool.hpp"
#include "runtime/compile/jit.hpp"

namespace jacana {
namespace {

using Layouts = std::vector<CompiledFunction::Layout>;
using Purpose = base::ScratchPool::Use::Purpose;

/// What the copies of a function share.
struct Recipe {
  trace::Compiled compiled;
  Layouts inputs;
  Layouts outputs;
  CompileOptions options;
};

Layouts layouts_on_cpu(const Types& types) {
  Layouts layouts;
  for (const TensorType& type : types) {
    if (is_gpu(type.device))
      throw ValueError("CompiledFunction: it runs on the CPU, but a tensor is on a GPU. Use jit there.");
    layouts.push_back({type.shape, type.dtype});
  }
  return layouts;
}

Recipe recipe_for(const Function& f, const Tensors& examples, const CompileOptions& options) {
  Layouts inputs = layouts_on_cpu(types_of(examples));
  const auto [lowered, results] = trace::lower_alone("CompiledFunction", f, examples);
  layouts_on_cpu({{float64, {}, lowered.device}});
  trace::Compiled compiled{exec::compile(lowered.graph, exec::Target::current()), lowered.data};
  return {std::move(compiled), std::move(inputs), layouts_on_cpu(results), options};
}

template <class Void>
void check_buffers(std::string_view role, std::span<const BufferView<Void>> buffers, const Layouts& layouts) {
  if (buffers.size() != layouts.size()) {
    throw ValueError(fmt::format("run: the function has {} {}s, but {} buffers were given for them.",
                                 layouts.size(), role, buffers.size()));
  }
  for (std::size_t i = 0; i < buffers.size(); ++i) {
    const auto& [data, size, dtype] = buffers[i];
    if (dtype != layouts[i].dtype) {
      throw TypeError(fmt::format("run: {} {} is {}, but its buffer holds {}. Compile for that dtype.", role,
                                  i, to_string(layouts[i].dtype), to_string(dtype)));
    }
    if (size != element_count(layouts[i].shape)) {
      throw ShapeError(fmt::format("run: {} {} has the shape {}, so its buffer needs {} elements, not {}.",
                                   role, i, to_string(layouts[i].shape), element_count(layouts[i].shape),
                                   size));
    }
    const bool aligned = (std::bit_cast<std::int64_t>(data) & (itemsize(real_dtype(dtype)) - 1)) == 0;
    if (size > 0 && (data == nullptr || !aligned))
      throw ValueError(
          fmt::format("run: the address of {} {} is null, or not aligned for its dtype.", role, i));
  }
}

template <class Void>
void check_apart(const OutputBuffer& output, std::size_t position, std::string_view role,
                 std::span<const BufferView<Void>> others) {
  const auto start = [](const auto& buffer) { return std::bit_cast<std::int64_t>(buffer.data); };
  const auto end = [&](const auto& buffer) { return start(buffer) + (buffer.size * itemsize(buffer.dtype)); };
  for (std::size_t i = 0; i < others.size(); ++i) {
    if (std::max(start(output), start(others[i])) >= std::min(end(output), end(others[i]))) continue;
    throw ValueError(
        fmt::format("run: output {} overlaps {} {}. Give it memory of its own.", position, role, i));
  }
}

}  // namespace

class CompiledFunction::State {
 public:
  explicit State(std::shared_ptr<const Recipe> shared) : recipe(std::move(shared)) {
    const base::ScratchPool::Use use(pool, Purpose::dry_run);
    frame_.emplace(*recipe->compiled.program);
    // Matrix products do run in a dry run, because that generates their code.
    std::vector<std::vector<std::byte>> stand_ins;
    const auto stand_in = [&](const Layout& layout) {
      return stand_ins.emplace_back(element_count(layout.shape) * itemsize(layout.dtype)).data();
    };
    for (const Layout& layout : recipe->inputs) inputs_.push_back(stand_in(layout));
    for (const ir::Buffer& constant : recipe->compiled.constants) inputs_.push_back(constant.get());
    for (const Layout& layout : recipe->outputs) outputs_.push_back(stand_in(layout));
    const base::IeeeMode mode;
    frame_->run(inputs_, outputs_);
  }

  void run(std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs) {
    std::ranges::transform(inputs, inputs_.begin(), &InputBuffer::data);
    std::ranges::transform(outputs, outputs_.begin(), &OutputBuffer::data);
    std::optional<base::ScratchPool::Use> use;
    if (!recipe->options.parallel) use.emplace(pool, Purpose::run);
    const base::IeeeMode mode;
    frame_->run(inputs_, outputs_);
  }

  const std::shared_ptr<const Recipe> recipe;
  base::ScratchPool pool;

 private:
  std::optional<exec::Program::Frame> frame_;
  std::vector<const void*> inputs_;
  std::vector<void*> outputs_;
};

CompiledFunction::CompiledFunction(const Function& f, const Tensors& examples, const CompileOptions& options)
    : state_(std::make_unique<State>(std::make_shared<const Recipe>(recipe_for(f, examples, options)))) {}

CompiledFunction::CompiledFunction(const CompiledFunction& other)
    : state_(std::make_unique<State>(other.state_->recipe)) {}

CompiledFunction::CompiledFunction(CompiledFunction&& other) noexcept = default;

CompiledFunction& CompiledFunction::operator=(CompiledFunction other) noexcept {
  state_ = std::move(other.state_);
  return *this;
}

CompiledFunction::~CompiledFunction() = default;

const Layouts& CompiledFunction::inputs() const { return state_->recipe->inputs; }

const Layouts& CompiledFunction::outputs() const { return state_->recipe->outputs; }

const std::vector<std::string>& CompiledFunction::allocating_routines() const {
  return state_->pool.routines;
}

void CompiledFunction::run(std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs) {
  check_buffers("input", inputs, state_->recipe->inputs);
  check_buffers("output", outputs, state_->recipe->outputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    check_apart(outputs[i], i, "input", inputs);
    check_apart(outputs[i], i, "output", outputs.first(i));
  }
  state_->run(inputs, outputs);
}

}  // namespace jacana
