#include "runtime/variables/row_program.hpp"

#include <algorithm>

#include "jit/base/counters.hpp"
#include "jit/base/lru_cache.hpp"
#include "jit/graph/effects.hpp"
#include "jit/lazy/capture.hpp"

namespace jacana::state {
namespace {

using passes::RowsOver;

constexpr std::size_t most_row_words = 1 << 19;

ir::Key key_for(const ir::Capture& capture, std::span<const RowsOver> wanted) {
  ir::Key key = {std::ssize(wanted)};
  for (const RowsOver own : wanted) key.push_back(static_cast<int>(own));
  exec::Target::current().encode(key);
  return capture.encode(key) ? key : ir::Key{};
}

bool has_row_outputs(const ir::Values& values, std::span<const RowsOver> wanted) {
  // Never destroyed, so that other threads may still use it at exit.
  static auto& cache = *new base::LruCache<bool>(most_row_words);
  const ir::Capture capture(values, {});
  ir::Key key = key_for(capture, wanted);
  if (key.empty() || is_gpu(capture.device())) return false;
  if (const auto known = cache.find(key)) return *known;
  const bool found = passes::keep_touched_rows(capture.graph(), wanted).has_value();
  cache.insert(std::move(key), std::make_shared<const bool>(found));
  return found;
}

std::shared_ptr<const RowProgram> row_program_for(const ir::Capture& capture,
                                                  std::span<const RowsOver> wanted) {
  static auto& cache = *new base::LruCache<RowProgram>(most_row_words);
  ir::Key key = key_for(capture, wanted);
  if (key.empty()) return nullptr;
  if (auto known = cache.find(key)) {
    ++base::counters.cache_hits;
    return known;
  }
  auto fresh = RowProgram::compile(capture.graph(), wanted, capture.device());
  if (fresh) cache.insert(std::move(key), fresh);
  return fresh;
}

}  // namespace

RowsOver rows_wanted(const Slot& slot, const TensorType& type) {
  if (is_gpu(type.device) || type.bytes() < passes::least_bytes_for_rows) return RowsOver::nothing;
  return slot.is_variable() ? RowsOver::parameter : RowsOver::scalar;
}

std::shared_ptr<const RowProgram> RowProgram::compile(const ir::Graph& graph,
                                                      std::span<const RowsOver> wanted, ir::Device device) {
  if (is_gpu(device)) return nullptr;
  std::vector<RowsOver> allowed(wanted.begin(), wanted.end());
  // A run that finds the other rows changed is repeated in full, and an effect must happen once.
  if (std::ranges::any_of(graph.nodes, [](const ir::Node& node) { return ir::has_effect(node); }))
    std::ranges::replace(allowed, RowsOver::parameter, RowsOver::nothing);
  const std::optional<passes::RowGraph> rows = passes::keep_touched_rows(graph, allowed);
  return rows ? std::make_shared<const RowProgram>(graph, *rows) : nullptr;
}

RowProgram::RowProgram(ir::Graph dense, const passes::RowGraph& rows)
    : target_(exec::Target::current()),
      program_(exec::compile(rows.graph, target_)),
      outputs_(rows.outputs),
      dense_graph_(std::move(dense)) {}

std::vector<Computed> RowProgram::run(std::span<const ir::Buffer> inputs) const {
  if (std::unique_lock lock(mutex_); dense_) {
    lock.unlock();
    return run_dense(inputs);
  }
  const std::vector<ir::Buffer> buffers = program_->run(inputs);
  std::vector<Computed> results(dense_graph_.outputs.size());
  for (std::size_t i = 0; i < results.size(); ++i) results[i].data = buffers[i];
  for (const passes::RowOutput& own : outputs_) {
    if (own.parameter && !*static_cast<const bool*>(buffers[own.rest].get())) return run_dense(inputs);
    results[own.output] = {own.parameter ? inputs[*own.parameter] : buffers[own.rest],
                           Rows{own.count, buffers[own.positions], buffers[own.output]}};
  }
  return results;
}

std::vector<Computed> RowProgram::run_dense(std::span<const ir::Buffer> inputs) const {
  std::unique_lock lock(mutex_);
  std::shared_ptr<const exec::Program> program = dense_;
  lock.unlock();
  if (!program) {
    program = exec::compile(dense_graph_, target_);
    lock.lock();
    if (!dense_) dense_ = program;
    lock.unlock();
  }
  std::vector<Computed> results;
  for (ir::Buffer& buffer : program->run(inputs)) results.push_back({std::move(buffer)});
  return results;
}

std::vector<Computed> evaluate_as_rows(const ir::Values& values, std::span<const RowsOver> wanted) {
  // Asked of a plain capture first, since one that keeps shared work counts as an evaluation.
  if (!has_row_outputs(values, wanted)) return {};
  const ir::Capture capture(values, {}, ir::Capture::Keep::shared_work);
  const std::shared_ptr<const RowProgram> program = row_program_for(capture, wanted);
  if (!program) return {};
  std::vector<Computed> results = program->run(capture.data());
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (!results[i].rows) capture.outputs()[i]->resolve(results[i].data);
  }
  results.resize(wanted.size());
  return results;
}

}  // namespace jacana::state
