#include "jit/lazy/value.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <utility>

#include "jit/base/half.hpp"
#include "jit/base/mutex.hpp"

namespace jacana::ir {
namespace {

constexpr int deepest_chain = 1024;
constexpr int deepest_heavy_chain = 64;
constexpr int deepest_total = 8;
constexpr std::int64_t most_held_bytes = std::int64_t{512} << 20;

/// False, and nothing moves, if there is no memory for it.
bool hand_over(Values& values, Values& pending) {
  try {
    pending.insert(pending.end(), std::move_iterator(values.begin()), std::move_iterator(values.end()));
    return true;
  } catch (const std::bad_alloc&) {
    return false;
  }
}

/// Frees a graph of any depth without recursion: the outermost call frees what the inner ones hand it.
void release(Values& values) {
  thread_local Values* pending = nullptr;
  if (pending != nullptr && hand_over(values, *pending)) return;
  Values* const outer = std::exchange(pending, &values);
  while (!values.empty()) {
    const Value last = std::move(values.back());
    values.pop_back();
  }
  pending = outer;
}

template <class T>
T read(const void* data, int position = 0) {
  T value;
  std::memcpy(&value, static_cast<const T*>(data) + position, sizeof(T));
  return value;
}

std::uint64_t register_bits(DType dtype, const void* data, int part) {
  switch (real_dtype(dtype)) {
    case bool_: return read<std::uint8_t>(data) != 0 ? 1 : 0;
    case int8: return static_cast<std::uint32_t>(std::int32_t{read<std::int8_t>(data)});
    case int16: return static_cast<std::uint32_t>(std::int32_t{read<std::int16_t>(data)});
    case uint8: return read<std::uint8_t>(data);
    case uint16: return read<std::uint16_t>(data);
    case float16: return std::bit_cast<std::uint32_t>(from_float16_bits(read<std::uint16_t>(data)));
    case bfloat16: return std::bit_cast<std::uint32_t>(from_bfloat16_bits(read<std::uint16_t>(data)));
    case int32:
    case uint32:
    case float32: return read<std::uint32_t>(data, part);
    default: return read<std::uint64_t>(data, part);
  }
}

}  // namespace

base::Mutex Deferred::graph_mutex;

Deferred::Deferred(Operation operation, TensorType type, Values inputs)
    : operation_(std::move(operation)), type_(std::move(type)), inputs_(std::move(inputs)) {
  std::int64_t direct_bytes = 0;
  std::int64_t claimed = 0;
  std::int64_t claimed_aside = 0;
  std::pair<std::int64_t, std::int64_t> heaviest;  // What it holds, and what it had claimed.
  const bool follows = type_.device == Device::any;
  for (const Value& input : inputs_) {
    if (follows) type_.device = std::max(type_.device, input->type_.device);
    const std::int64_t handed = input->claimed_bytes_.exchange(0, std::memory_order_relaxed);
    claimed += handed;
    if (input->ready()) {
      direct_bytes += input->type_.bytes();
      continue;
    }
    depth_ = std::max(depth_, input->depth_);
    claimed_aside += handed;
    heaviest = std::max(heaviest, {input->held_bytes_, handed});
  }
  ++depth_;
  held_bytes_ = heaviest.first + (claimed_aside - heaviest.second) + direct_bytes;
  claimed_bytes_.store(claimed, std::memory_order_relaxed);
}

Deferred::Deferred(TensorType type, Buffer data)
    : type_(std::move(type)), data_(std::move(data)), ready_(true), claimed_bytes_(type_.bytes()) {}

Deferred::~Deferred() {
  if (!inputs_.empty()) release(inputs_);
}

void Deferred::resolve(Buffer data) {
  Values inputs;
  const std::scoped_lock lock(graph_mutex);
  if (ready()) return;
  data_ = std::move(data);
  // Freed after the lock is: an owner of shared memory may need a lock of its own.
  inputs.swap(inputs_);
  claimed_bytes_.store(type_.bytes(), std::memory_order_relaxed);
  ready_.store(true, std::memory_order_release);
}

bool Deferred::overdue() const {
  // A view is never worth storing: it may be a broadcast.
  if (std::holds_alternative<View>(operation_) && depth_ < 2 * deepest_chain) return false;
  // A running total of large tensors need not be deep to hold too many.
  const std::int64_t claimed = claimed_bytes_.load(std::memory_order_relaxed);
  if (depth_ >= deepest_total && claimed > std::max(most_held_bytes, deepest_total * type_.bytes()))
    return true;
  return depth_ >= deepest_chain || (depth_ >= deepest_heavy_chain && held_bytes_ > most_held_bytes);
}

bool Deferred::is_summary() const {
  constexpr std::int64_t least_bytes = 16 << 10;
  constexpr std::int64_t least_ratio = 16;
  const std::int64_t claimed = claimed_bytes();
  return claimed >= least_bytes && !ready() && claimed / least_ratio >= type_.bytes();
}

Value broadcast(const Value& x, const Shape& shape) {
  if (x->shape() == shape) return x;
  return view(x, shape, IndexMap::broadcast(x->shape(), static_cast<int>(shape.size())));
}

Value reshape(const Value& x, const Shape& shape) {
  return x->shape() == shape ? x : make(Reshape{}, {x->dtype(), shape}, {x});
}

Value located(const Value& x, Device device) {
  if (location_of(x->device()) == location_of(device)) return x;
  return make(View{IndexMap::identity(x->type().rank())}, {x->dtype(), x->shape(), location_of(device)}, {x});
}

Values results_of(Procedure procedure, Values inputs) {
  const Value whole = make(std::move(procedure), {}, std::move(inputs));
  Values results;
  for (const TensorType& type : std::get<Procedure>(whole->operation()).results) {
    results.push_back(make(Result{static_cast<int>(results.size())}, type, {whole}));
  }
  return results;
}

Value constant_from(DType dtype, const void* data) {
  return make(Constant{register_bits(dtype, data, 0), is_complex(dtype) ? register_bits(dtype, data, 1) : 0},
              {dtype, {}});
}

}  // namespace jacana::ir
