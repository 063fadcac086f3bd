#include "tools/python/rows.hpp"

#include <algorithm>
#include <utility>

namespace jacana::python {
namespace {

class Rows {
 public:
  explicit Rows(Tensor x) : x_(std::move(x)) {}
  Rows(const Rows&) = delete;
  Rows& operator=(const Rows&) = delete;
  ~Rows() {
    if (current_.is_valid()) handle_in(current_)->loop_row = nullptr;
  }

  nb::object at(std::int64_t position) {
    if (nb::object row = std::exchange(current_, {}); row.is_valid()) {
      Handle& handle = *handle_in(row);
      handle.loop_row = nullptr;
      if (handle.change != Handle::Change::none) changed_.push_back(std::move(row));
    }
    if (position == x_.shape()[0]) {
      check_changes_used();
      throw nb::stop_iteration();
    }
    current_ = wrap(x_[position]);
    handle_in(current_)->loop_row = &current_;
    return current_;
  }

 private:
  void check_changes_used() {
    const std::vector<nb::object> rows = std::exchange(changed_, {});
    const auto is_used = [&](const nb::object& row) {
      if (handle_in(row)->change == Handle::Change::read) return true;
      // The loop's variable still holds the last one, and so may `zip`, so the others are a better sign.
      return row.is(rows.back()) ? rows.size() == 1 && Py_REFCNT(row.ptr()) > 2 : Py_REFCNT(row.ptr()) > 1;
    };
    if (rows.empty() || std::ranges::any_of(rows, is_used)) return;
    throw TypeError(
        "for row in x: the loop changed its rows and never used them. They are copies, so x is as it was. "
        "Loop over range(len(x)) and assign to x[i], or write x[:, j] = value.");
  }

  Tensor x_;
  nb::object current_;
  std::vector<nb::object> changed_;
};

}  // namespace

nb::object rows_of(const Tensor& x) {
  const nb::object row =
      nb::cpp_function([rows = std::make_shared<Rows>(x)](std::int64_t i) { return rows->at(i); });
  return nb::builtins()["map"](row, nb::builtins()["range"](x.shape()[0] + 1));
}

void note_rebinding(Handle& row, nb::handle result) {
  Handle* successor = row.loop_row != nullptr ? handle_in(result) : nullptr;
  if (successor == nullptr) return;
  successor->change = Handle::Change::unread;
  successor->loop_row = std::exchange(row.loop_row, nullptr);
  *successor->loop_row = nb::borrow(result);
}

}  // namespace jacana::python
