#include "runtime/descent/gramian.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_set>

#include "jacana/elementwise.hpp"
#include "jacana/manipulation.hpp"
#include "jacana/products.hpp"
#include "jit/base/settings.hpp"
#include "runtime/core/effects.hpp"
#include "runtime/descent/blocks.hpp"
#include "runtime/jacobian/notes.hpp"
#include "runtime/jacobian/row_costs.hpp"
#include "runtime/jacobian/rows.hpp"
#include "runtime/primitives/batching.hpp"
#include "runtime/primitives/elementwise_rule.hpp"
#include "runtime/primitives/views.hpp"

namespace jacana::jd {
namespace {

using namespace autodiff;
using namespace trace;

/// The memory that a Gramian may use beyond that of a few backward passes, unless the memory limit is lower.
constexpr std::int64_t most_held_bytes = 16 << 20;
/// Within the memory limit, it may also hold the largest cotangent of so many passes.
constexpr double most_held_passes = 64;

Tensor gramian_of_blocks(Tensors blocks) {
  blocks = picked(blocks, defined_mask(blocks));
  return blocks.empty() ? Tensor{} : Blocks(blocks).gramian();
}

/// The gradients as one real vector.
Tensor flattened(Tensors gradients) {
  gradients = picked(gradients, defined_mask(gradients));
  for (Tensor& gradient : gradients) gradient = ops::reshaped(gradient, prepended(1, gradient.shape()));
  return reshape(Blocks(gradients).matrix(), {-1});
}

/// The same gradients, in the order in which the backward pass finishes them. If their terms of the Gramian
/// are summed in that order, each layer's factors can be freed before the next layer's are computed.
Program in_order_of_completion(Program row) {
  std::unordered_map<TensorId, std::size_t> steps;
  for (const Equation& equation : row.equations) {
    for (const Tensor& output : equation.outputs) steps.emplace(id_of(output), steps.size());
  }
  std::erase_if(row.outputs, [](const Tensor& gradient) { return !gradient.defined(); });
  std::ranges::stable_sort(row.outputs, {}, [&](const Tensor& gradient) { return steps[id_of(gradient)]; });
  return row;
}

class LargeGramian {
 public:
  LargeGramian(Program linear, const Origins& origins, TensorType losses, double room)
      : origins_(origins),
        type_(std::move(losses)),
        room_(room),
        linear_(std::move(linear)),
        row_(in_order_of_completion(
            traced_row([&](const Tensor& index) { return gradients(index); }, rows(), "gramian"))) {}

  Tensor run() const {
    if (row_.outputs.empty()) return {};
    const auto finish = [](const Tensors& blocks) { return Tensors{gramian_of_blocks(blocks)}; };
    const std::optional<lazy::Estimate> cost = cost_at_once(row_, rows(), finish);
    if (!cost || !is_affordable(*cost)) return in_chunks();
    return noted(finish(batched_rows(row_, ops::iota(rows(), row_.inputs[0].dtype()))),
                 fmt::format("gramian: from the factors of all {} rows at once, which hold {}", rows(),
                             bytes_text(cost->bytes)))[0];
  }

 private:
  std::int64_t rows() const { return type_.size(); }
  Tensors gradients(const Tensor& index) const { return transpose(linear_, {unit_vector(index, type_)}); }

  bool is_affordable(const lazy::Estimate& cost) const {
    const auto count = static_cast<double>(rows());
    // The work of one pass, and two products of the Gramian's size for each block, do not depend on how rows
    // run.
    const double blocks = 2 * count * count * itemsize(type_.dtype) * static_cast<double>(origins_.size());
    // A backward pass also holds what the forward pass saved, and may keep a cotangent for each of those.
    double saved = 0;
    for (const Tensor& capture : captures_of(row_)) saved += static_cast<double>(type_of(capture).bytes());
    // Each output of a sample has cotangents of its own. Chunks would take a whole pass for every row.
    const double cotangents = std::min(std::min(count, most_held_passes) * largest_cotangent_bytes(),
                                       static_cast<double>(base::memory_limit()));
    return cost.bytes <= room_ + blocks + saved + std::max(cotangents, 4 * peak_bytes(row_));
  }

  /// In one pass, of those that are not a Variable's gradient.
  double largest_cotangent_bytes() const {
    std::unordered_set<std::int64_t> gradient_sizes;
    for (const Origin& origin : origins_) gradient_sizes.insert(origin.type.size());
    std::int64_t largest = 0;
    for (const Equation& equation : row_.equations) {
      for (const Tensor& output : equation.outputs) {
        if (!gradient_sizes.contains(output.size())) largest = std::max(largest, type_of(output).bytes());
      }
    }
    return static_cast<double>(largest);
  }

  /// A row of the Gramian is J g, for a row g of J.
  Tensor in_chunks() const {
    double row_bytes = peak_bytes(row_);
    for (const Origin& origin : origins_) row_bytes += 2 * static_cast<double>(origin.type.bytes());
    const auto chunk =
        static_cast<std::int64_t>(std::clamp(room_ / row_bytes, 1.0, static_cast<double>(rows())));
    const JacobianPlan plan{.operation = "gramian", .chunk_size = chunk, .insists_on_chunks = true};
    // The squares of gradients need the range of float32.
    const auto is_narrow = [](const Origin& origin) { return is_half(origin.type.dtype); };
    const bool forward = can_go_forward(linear_, origins_) && std::ranges::none_of(origins_, is_narrow);
    const auto row = [&](const Tensor& index) {
      const Tensors own = gradients(index);
      if (forward) return replay(linear_, ops::or_zeros(own, types_of(linear_.inputs)));
      const Tensor vector = flattened(own);
      const auto element = [&](const Tensor& other) {
        return Tensors{matmul(flattened(gradients(other)), vector)};
      };
      return stack_rows(element, rows(), plan);
    };
    const Tensor result = stack_rows(row, rows(), plan)[0];
    // Rounding leaves the two triangles a little apart.
    const Tensor wide = ops::cast(result, working_dtype(result.dtype()));
    return noted({(wide * 0.5) + (jacana::transpose(wide) * 0.5)},
                 fmt::format("gramian: in chunks of rows, each pulled back and then {}",
                             forward ? "pushed forward" : "multiplied by every chunk"))[0];
  }

  const Origins& origins_;
  TensorType type_;
  double room_;
  Program linear_;
  Program row_;
};

}  // namespace

Tensor gramian_of(std::span<const Equation> equations, const Origins& origins, const Tensor& losses) {
  const Within within(mixing_devices);
  std::int64_t columns = 0;
  double bytes = 0;
  for (const Origin& origin : origins) {
    columns += origin.type.size();
    bytes += static_cast<double>(origin.type.bytes()) * static_cast<double>(losses.size());
  }
  const auto room = static_cast<double>(std::min(most_held_bytes, base::memory_limit()));
  if (bytes > room && columns > losses.size()) {
    Program linear = linearize(equations, origins, {losses});
    // Ranks that meet in a collective must run the same passes.
    if (!has_effect(linear)) return LargeGramian(std::move(linear), origins, type_of(losses), room).run();
  }
  return gramian_of_blocks(jacobians(equations, origins, {losses}, {.operation = "gramian"})[0]);
}

}  // namespace jacana::jd
