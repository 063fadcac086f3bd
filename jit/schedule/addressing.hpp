#pragma once

#include <map>

#include "jit/kernel/element.hpp"
#include "jit/schedule/schedule.hpp"

namespace jacana::passes {

/// How elements of this dtype, or their parts, lie in memory.
ir::Storage storage_of(DType dtype);

/// Turns index expressions into the kernel's integer arithmetic, loads and stores.
///
/// It decides what goes into the kernel and what is passed at launch: a number that follows from short
/// extents alone is a constant, and any other an argument, so that a new length compiles nothing.
class Addressing {
 public:
  Addressing(ir::ScalarBuilder& builder, Launch& launch, const Nest& nest);

  /// Says what a loop's variable is from now on.
  void bind(int loop, ir::Scalar counter) { counters_[loop] = counter; }
  /// After a reduction's loop has ended, its variable counts blocks, and is the same in all lanes.
  void bind_blocks(int loop, ir::Scalar block, std::int64_t blocks);
  /// Threads share this loop, in pieces of `length` iterations.
  void share(int loop, std::int64_t length);

  /// From now on the vector loop keeps to this range, so tests that it decides fold away.
  void restrict_lanes(ir::Interval range) { lane_range_ = range; }

  /// As an index value.
  ir::Scalar number(std::int64_t value);
  ir::Scalar argument(std::int64_t value);

  /// One axis of an index, in each lane.
  ir::Scalar position(const ir::IndexMap& index, int axis, ir::Type type);
  /// Whether that position is below `bound`, which folds if its range decides it.
  ir::Scalar is_below(const ir::IndexMap& index, int axis, std::int64_t bound);

  /// An element of a dense tensor. Where `index` leaves the shape, nothing outside the tensor is touched.
  ir::Access access(SlotId slot, DType dtype, const Shape& shape, const ir::IndexMap& index);
  /// Moves an access by `position` steps of `stride` elements. A negative position counts back from `extent`.
  void displace(ir::Access& access, DType dtype, ir::Scalar position, std::int64_t extent,
                std::int64_t stride);

  ir::Element load(ir::Access access, DType dtype);
  void store(ir::Access access, const ir::Element& element, ir::Op op = ir::Op::store);

 private:
  ir::Interval range(const ir::IndexMap& index, int axis) const;
  /// The position of lane 0.
  ir::Scalar first_position(const ir::IndexMap& index, int axis);
  std::int64_t lane_step(const ir::IndexMap& index, int axis) const;
  /// Notes an access to a slot, which keeps to the parallel index's own piece if `bytes_per_index` is
  /// positive.
  int buffer_argument(SlotId slot, std::int64_t bytes_per_index);
  SlotUse& use_of(const ir::Access& access);
  /// The elements in each index's piece, or 0 if the access leaves it.
  std::int64_t piece_size(const Shape& shape, const ir::IndexMap& index) const;

  ir::ScalarBuilder& builder_;
  Launch& launch_;
  Shape extents_;
  int vector_loop_;
  std::optional<ir::Interval> lane_range_;
  int shared_loop_ = -1;
  std::int64_t shared_length_ = 1;
  ir::Scalars counters_;
  std::map<std::int64_t, ir::Scalar> numbers_;
  /// Positions in the launch's buffers.
  std::map<SlotId, std::size_t> buffers_;
};

}  // namespace jacana::passes
