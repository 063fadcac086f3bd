#pragma once

#include <initializer_list>
#include <iterator>

#include "jacana/function.hpp"

namespace jacana {

/// The caller's elements, dense and row-major. `Void` is `const void` for reading and `void` for writing.
template <class Void>
struct BufferView {
  BufferView(Void* data, std::int64_t size, DType dtype) : data(data), size(size), dtype(dtype) {}

  template <class T>
    requires Number<std::remove_const_t<T>> && std::convertible_to<T*, Void*>
  BufferView(T* data, std::int64_t size) : BufferView(data, size, dtype_of<std::remove_const_t<T>>()) {}

  /// An array, a vector, a span, or anything else with `data()` and `size()`.
  template <class Elements>
    requires requires(Elements& elements) {
      { std::data(elements) } -> std::convertible_to<Void*>;
      requires Number<std::remove_cvref_t<decltype(*std::data(elements))>>;
    }
  BufferView(Elements&& elements) : BufferView(std::data(elements), std::ssize(elements)) {}

  Void* data;
  std::int64_t size;  ///< In elements.
  DType dtype;
};
using InputBuffer = BufferView<const void>;
using OutputBuffer = BufferView<void>;

struct CompileOptions {
  /// Lets large steps use other threads. `run` may then allocate, and wait for them.
  bool parallel = false;
};

/// A function compiled for fixed shapes and dtypes, which reads and writes the caller's memory on the CPU.
///
/// `run` allocates nothing, takes no lock and stays on the calling thread, but for `allocating_routines()`.
/// It works in memory that the object owns, so each thread needs a copy. Copies share the code.
class CompiledFunction {
 public:
  struct Layout {
    Shape shape;
    DType dtype = float64;
  };

  /// Traces `f` on tensors shaped and typed like the examples, whose values are not read. What `f` closes
  /// over is constant. Throws `ValueError` if it uses a Variable or a GPU.
  CompiledFunction(const Function& f, const Tensors& examples, const CompileOptions& options = {});
  CompiledFunction(const CompiledFunction& other);
  CompiledFunction(CompiledFunction&& other) noexcept;
  CompiledFunction& operator=(CompiledFunction other) noexcept;
  ~CompiledFunction();

  const std::vector<Layout>& inputs() const;
  const std::vector<Layout>& outputs() const;
  /// Names the steps that are not generated code, such as factorisations. They allocate as they run.
  const std::vector<std::string>& allocating_routines() const;

  /// Checks the number, sizes and dtypes of the buffers, and that no output overlaps another buffer.
  /// If it throws `IndexError` for an index in the data, the outputs hold no result.
  void run(std::span<const InputBuffer> inputs, std::span<const OutputBuffer> outputs);
  void run(std::initializer_list<InputBuffer> inputs, std::initializer_list<OutputBuffer> outputs) {
    run(std::span(inputs), std::span(outputs));
  }

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace jacana
