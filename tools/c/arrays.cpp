// DLPack tensors, and compiled functions over them.
#include <dlpack/dlpack.h>
#include <fmt/core.h>

#include <algorithm>

#include "jacana/compiled.hpp"
#include "jacana/creation.hpp"
#include "tools/c/handles.hpp"
#include "tools/table/foreign_array.hpp"
#include "tools/table/nest.hpp"

using namespace jacana;
using namespace jacana::c;

struct jacana_compiled {
  CompiledFunction function;
  /// Both have room for all of the function's.
  std::vector<InputBuffer> inputs;
  std::vector<OutputBuffer> outputs;
};

namespace {

DType dtype_in(const DLTensor& array) {
  for (const DType dtype : all_dtypes) {
    if (array.dtype.code == tools::dlpack_code(dtype) && array.dtype.bits == 8 * itemsize(dtype) &&
        array.dtype.lanes == 1)
      return dtype;
  }
  throw TypeError(fmt::format("DLPack: no dtype has the code {}, {} bits and {} lanes. Cast the array first.",
                              array.dtype.code, array.dtype.bits, array.dtype.lanes));
}

std::byte* elements_in(const DLTensor& array) {
  if (array.device.device_type == kDLCPU || array.device.device_type == kDLCUDAHost)
    return array.data != nullptr ? static_cast<std::byte*>(array.data) + array.byte_offset : nullptr;
  throw ValueError(fmt::format("DLPack: the device type is {}. Give an array in the host's memory: kDLCPU.",
                               static_cast<int>(array.device.device_type)));
}

std::span<const std::int64_t> shape_in(const DLTensor& array) {
  if (array.ndim < 0 || array.ndim > max_rank || (array.ndim > 0 && array.shape == nullptr))
    throw ShapeError(
        fmt::format("DLPack: ndim is {}. Give a shape of 0 to {} extents.", array.ndim, max_rank));
  return {array.shape, static_cast<std::size_t>(array.ndim)};
}

/// In elements.
Shape row_major_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Tensor imported(const std::shared_ptr<DLManagedTensor>& owner) {
  const DLTensor& array = owner->dl_tensor;
  const std::span shape = shape_in(array);
  tools::ForeignArray foreign{elements_in(array), dtype_in(array), {shape.begin(), shape.end()}};
  // This also refuses a shape that no tensor can have.
  Tensor blank = zeros(foreign.shape, {.dtype = foreign.dtype});
  if (blank.size() == 0) return blank;
  required(foreign.data, "jacana_from_dlpack: data");
  foreign.strides = array.strides != nullptr ? Shape(array.strides, array.strides + array.ndim)
                                             : row_major_strides(foreign.shape);
  for (std::int64_t& stride : foreign.strides) stride *= itemsize(foreign.dtype);
  return foreign.can_be_shared() ? share_memory(foreign.data, foreign.shape, foreign.dtype, owner)
                                 : foreign.copied();
}

/// Owns all that the array points to. Since DLPack 1.2, that must include the strides.
struct Export {
  explicit Export(Tensor x) : tensor(std::move(x)), shape(tensor.shape()), strides(row_major_strides(shape)) {
    const auto bits = static_cast<std::uint8_t>(8 * itemsize(tensor.dtype()));
    array.dl_tensor = {.data = const_cast<void*>(tensor.data()),
                       .device = {kDLCPU, 0},
                       .ndim = tensor.ndim(),
                       .dtype = {tools::dlpack_code(tensor.dtype()), bits, 1},
                       .shape = shape.data(),
                       .strides = strides.data()};
    array.manager_ctx = this;
    array.deleter = [](DLManagedTensor* self) { delete static_cast<Export*>(self->manager_ctx); };
  }

  Tensor tensor;
  Shape shape;
  Shape strides;
  DLManagedTensor array{};
};

bool is_row_major(const DLTensor& array) {
  std::int64_t dense = 1;
  for (int axis = array.ndim; array.strides != nullptr && axis-- > 0; dense *= array.shape[axis]) {
    if (array.shape[axis] > 1 && array.strides[axis] != dense) return false;
  }
  return true;
}

template <class Buffer>
void point_to(std::vector<Buffer>& buffers, std::span<DLManagedTensor* const> arrays, std::string_view role,
              const std::vector<CompiledFunction::Layout>& layouts) {
  if (arrays.size() != layouts.size() || (!arrays.empty() && arrays.data() == nullptr))
    throw ValueError(
        fmt::format("jacana_run: the function has {} {}s. Give an array for each.", layouts.size(), role));
  buffers.clear();
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const DLTensor& array = required(arrays[i], "jacana_run: an array")->dl_tensor;
    const std::int64_t size = element_count(layouts[i].shape);
    if (!std::ranges::equal(shape_in(array), layouts[i].shape) || (size > 0 && !is_row_major(array))) {
      throw ShapeError(fmt::format("jacana_run: {} {} must be row-major, with the shape {}.", role, i,
                                   to_string(layouts[i].shape)));
    }
    buffers.emplace_back(elements_in(array), size, dtype_in(array));
  }
}

}  // namespace

jacana_value* jacana_from_dlpack(DLManagedTensor* array) {
  const auto release = [](DLManagedTensor* self) { self->deleter(self); };
  return guarded([&] {
    // Without a deleter the caller may drop the description at once, and keep only the elements.
    const bool is_managed = required(array, "jacana_from_dlpack: array")->deleter != nullptr;
    return handle_for(imported(is_managed ? std::shared_ptr<DLManagedTensor>(array, release)
                                          : std::make_shared<DLManagedTensor>(*array)));
  });
}

DLManagedTensor* jacana_to_dlpack(const jacana_value* tensor) {
  return guarded([&] {
    return &(new Export(tools::read_as<Tensor>(value_of(tensor), "jacana_to_dlpack", "tensor")))->array;
  });
}

jacana_compiled* jacana_compile(const jacana_value* function, std::size_t count,
                                jacana_value* const* examples) {
  return guarded([&] {
    constexpr std::string_view name = "jacana_compile";
    const auto f = tools::read_as<tools::Callable>(value_of(function), name, "function");
    const tools::Arguments given = arguments_of(count, examples);
    const auto flat = [&](const Tensors& inputs) {
      Tensors results;
      const tools::Skeleton nest(f({{inputs.begin(), inputs.end()}, given.keywords}), results,
                                 "jacana_compile: the result of the function");
      return results;
    };
    auto compiled = std::make_unique<jacana_compiled>(
        CompiledFunction(flat, tools::read_as<Tensors>(tools::list_of(given.positional), name, "examples")));
    compiled->inputs.reserve(compiled->function.inputs().size());
    compiled->outputs.reserve(compiled->function.outputs().size());
    return compiled.release();
  });
}

int jacana_run(jacana_compiled* compiled, std::size_t input_count, DLManagedTensor* const* inputs,
               std::size_t output_count, DLManagedTensor* const* outputs) {
  return guarded([&] {
    if (compiled == nullptr) fail_again();
    point_to(compiled->inputs, {inputs, input_count}, "input", compiled->function.inputs());
    point_to(compiled->outputs, {outputs, output_count}, "output", compiled->function.outputs());
    compiled->function.run(compiled->inputs, compiled->outputs);
  });
}

void jacana_free_compiled(jacana_compiled* compiled) { delete compiled; }
