#pragma once

#include <unordered_set>

#include "jacana/frontend.hpp"
#include "tools/python/bridge.hpp"

/// A Python `Tensor` is a handle that can be pointed at another tensor. These follow where handles are used.
namespace jacana::python {

/// Tells what has become of a handle, without keeping it alive.
struct HandleLink {
  const Tensor* tensor;  ///< In the handle. Null once that is freed or assigned to.
  frontend::Moment made;
};
using Link = std::shared_ptr<HandleLink>;

struct Handle {
  enum class Change : std::uint8_t { none, unread, read };

  PyObject head;
  Tensor tensor;
  frontend::Moment made;
  /// The number of the `DifferentiatedCall` whose derivative passes through it, or zero.
  std::uint64_t call;
  Link link;  ///< Made on demand.
  /// Where a `for` loop keeps it while it is the current row, or null.
  nb::object* loop_row;
  /// What has become of the last assignment to it.
  Change change;

  const Link& linked() {
    if (!link) link = std::make_shared<HandleLink>(&tensor, made);
    return link;
  }
};

/// Null for an object of another type. Unlike `tensor_in`, it does not count as a use.
Handle* handle_in(nb::handle object);

/// While it lives, it lists the older handles that this thread uses. What it hears, enclosing logs hear too.
class HandleLog {
 public:
  HandleLog();
  HandleLog(const HandleLog&) = delete;
  HandleLog& operator=(const HandleLog&) = delete;
  ~HandleLog();

  /// On any thread.
  static bool any_open() { return open_ > 0; }
  static void note_use(Handle& handle);
  static void note_use(const Link& link);
  /// A tensor has been converted to a number or an array, where no later derivative could follow it.
  static void note_conversion();

  const frontend::Moment start = frontend::now();
  std::unordered_set<Link> used;
  bool converted = false;

 private:
  static inline int open_ = 0;
  HandleLog* outer_;
};

/// Spans a call of a Python function. If a transform is differentiating it, other threads may not compute
/// with the tensors that the derivative passes through, since it would not hear of their work.
class DifferentiatedCall {
 public:
  DifferentiatedCall();
  DifferentiatedCall(const DifferentiatedCall&) = delete;
  DifferentiatedCall& operator=(const DifferentiatedCall&) = delete;
  ~DifferentiatedCall();

  /// For a new handle.
  static std::uint64_t number_for(const Tensor& tensor) { return open_.empty() ? 0 : look_up(tensor); }
  /// For a use that computes with the object.
  static void check_thread(nb::handle object) {
    if (!open_.empty()) check_handle(handle_in(object));
  }

 private:
  static std::uint64_t look_up(const Tensor& tensor);
  static void check_handle(const Handle* handle);

  static inline std::vector<std::uint64_t> open_;
  bool is_outermost_;
};

}  // namespace jacana::python
