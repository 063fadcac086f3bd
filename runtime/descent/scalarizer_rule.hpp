#pragma once

#include "runtime/descent/arguments.hpp"
#include "runtime/descent/memory.hpp"

namespace jacana::jd::scalarize {

/// What a scalarizer does. It works in float64, since there is one number for each loss.
struct detail::Rule {
  explicit Rule(std::string_view name) : name(name) {}
  Rule(const Rule&) = delete;
  Rule& operator=(const Rule&) = delete;
  virtual ~Rule() = default;

  /// `losses` is flat, and `shape` is what it had.
  virtual Tensor reduce(const Tensor& losses, const Shape& shape, state::Transaction& changes) const = 0;

  /// A float64 vector. Throws unless there are some, and they are real.
  Tensor flattened(const Tensor& losses) const;

  std::string_view name;
  state::Entries state;
  Variables parameters;
};

using detail::Rule;

using Formula = std::function<Tensor(const Tensor& losses, const Shape& shape)>;
/// A rule that changes no state.
std::shared_ptr<Rule> formula(std::string_view name, Formula body);

}  // namespace jacana::jd::scalarize
