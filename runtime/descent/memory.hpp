#pragma once

#include "runtime/variables/entries.hpp"

namespace jacana::jd {

/// A float64 tensor that is kept between calls. It is empty until the first call, which sets its shape.
class Cell {
 public:
  /// Appends it to `entries`. An extent of -1 stands for any.
  Cell(state::Entries& entries, std::string name, Shape shape = {});

  /// Undefined while it is empty.
  Tensor read() const { return state::read(slot_); }
  /// `fresh` if it is empty or has another shape.
  Tensor read_or(const Tensor& fresh) const;
  /// Zero while it is empty.
  Tensor count() const;
  /// Throws if it holds a vector whose length is not `rows`.
  void check_rows(std::string_view owner, std::int64_t rows) const;

  void write(state::Transaction& changes, const Tensor& value) const { changes.set(slot_, value); }

 private:
  state::SlotPointer slot_ = std::make_shared<state::Slot>();
};

/// A fresh random key for each call, from a key and a count that stay live under `jit`.
class KeyStream {
 public:
  KeyStream(state::Entries& entries, std::optional<std::int64_t> seed);

  Tensor next(state::Transaction& changes) const;

 private:
  state::SlotPointer key_;
  Cell draws_;
};

/// Adds to a `.grad` or a `.jac`, which counts as zero while it is empty.
void add_into(const state::SlotPointer& slot, const Tensor& term, state::Transaction& changes);

/// Empties the cells, and sets the Variables to zero.
void reset_state(const state::Entries& entries);

/// A boolean scalar. State follows a call only if its numbers were finite, so that the step that a loss scale
/// skips leaves no trace.
Tensor all_finite(const Tensor& x);

}  // namespace jacana::jd
