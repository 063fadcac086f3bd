#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "jit/kernel/kernel.hpp"

namespace jacana::ir {

class ScalarBuilder;

/// A value being recorded: one number per lane. `jit/kernel/scalar.hpp` gives it operators.
struct Scalar {
  ScalarBuilder* builder = nullptr;
  ValueId id = no_value;
  Type type = Type::none;

  explicit operator bool() const { return id != no_value; }
};

using Scalars = std::vector<Scalar>;

/// Records a kernel. As it goes it folds constants, merges equal expressions, and moves each value out of the
/// loops that it does not depend on. It makes no rewrite that could change a result.
class ScalarBuilder {
 public:
  ScalarBuilder();
  ScalarBuilder(const ScalarBuilder&) = delete;
  ScalarBuilder& operator=(const ScalarBuilder&) = delete;
  ~ScalarBuilder();

  /// `value` rounded to a float type; for another type it must be a whole number.
  Scalar constant(Type type, double value);
  Scalar from_bits(Type type, std::uint64_t bits);
  Scalar index(std::int64_t value) { return from_bits(Type::index, static_cast<std::uint64_t>(value)); }

  /// Any operation without side effects. Throws `std::logic_error` if the types do not fit it.
  Scalar emit(Op op, Type type, Scalar a = {}, Scalar b = {}, Scalar c = {}, std::int64_t immediate = 0);
  /// `table[position % size]`. The size must be a power of two.
  Scalar lookup(const Table& table, Scalar position);

  /// `rare()` in the lanes where `condition` holds, and `usual` in the others.
  /// The code of `rare` is skipped unless some lane needs it.
  Scalars where_rare(Scalar condition, const Scalars& usual, const std::function<Scalars()>& rare);
  /// Each lane replaces its state by `step(state)` for as long as `unfinished(state)` holds for it.
  Scalars iterate(const Scalars& start, const std::function<Scalar(const Scalars&)>& unfinished,
                  const std::function<Scalars(const Scalars&)>& step);
  /// `compute()`, recorded once for each `name` and `arguments`. Regions are not merged as plain expressions
  /// are, so this is how sin and cos share an argument reduction.
  Scalars shared(std::string_view name, const Scalars& arguments, const std::function<Scalars()>& compute);

  std::optional<std::uint64_t> constant_bits(Scalar value) const;
  /// False if all lanes are known to be equal.
  bool varies(Scalar value) const;

  // Memory, cells and loops, for the code that lays out whole kernels.
  /// If the kernel itself `changes` that memory, the load stays behind the last barrier.
  Scalar load(const Access& access, bool changes = false);
  void store(const Access& access, Scalar value);
  void accumulate(const Access& access, Scalar value, Op op = Op::accumulate);
  Scalar cell(Scalar initial);
  Scalar get(Scalar cell);
  void set(Scalar cell, Scalar value);
  /// Opens a `loop` or a `vector_loop` and returns its counter.
  Scalar begin_loop(Op kind, Scalar begin, Scalar end);
  /// Opens an `if_any`, or with no condition a `repeat`.
  void begin_region(Scalar condition = {}, Frequency frequency = often);
  /// Closes any region. A `repeat` needs the mask that makes it run again.
  void end_loop(Scalar again = {});
  /// A `barrier`, a `poll` or a `call`.
  void effect(Op op, std::int64_t immediate = 0, Scalar a = {}, Scalar b = {});

  /// The kernel, without the instructions that no store needs.
  Kernel finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace jacana::ir
