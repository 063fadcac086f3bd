#include "tools/table/guard.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "tools/python/handles.hpp"
#include "tools/python/places.hpp"

// What makes `jit` trace again when something that a Python function closes over has been replaced.
namespace jacana::python {
namespace {

using Kind = Place::Kind;

/// A key is known by its hash, since each search makes strings of its own.
auto identity_of(const Place& place) {
  return std::tuple(place.owner.ptr(), place.kind, place.key.is_valid() ? nb::hash(place.key) : place.number);
}

bool is_plain(nb::handle value) {
  PyObject* raw = value.ptr();
  return !raw || raw == Py_None || PyLong_Check(raw) || PyFloat_Check(raw) || PyUnicode_Check(raw);
}

class ClosureGuard final : public tools::Guard {
 public:
  ClosureGuard(const Value& f, const tools::Values& constants) {
    roots_.push_back(wrapped_object(f));
    for (const Value& constant : constants) roots_.push_back(wrapped_object(constant));
    places_ = places_reached_from(roots_);
    log_ = std::make_unique<HandleLog>();
  }

  void finish() override {
    for (Place& place : places_left_alone(*log_)) {
      Handle* handle = place.found.is_valid() ? handle_in(place.found) : nullptr;
      if (!handle) {
        places_.push_back(std::move(place));
        continue;
      }
      // One that the function made and stored is used as well.
      if (handle->made >= log_->start && !handle->tensor.is_traced()) log_->used.insert(handle->linked());
      const Link link = log_->used.contains(handle->link) ? handle->link : nullptr;
      place.found.reset();
      tensor_places_.push_back({std::move(place), link});
    }
    converted_ = log_->converted;
    for (const Link& link : log_->used) used_.push_back({link, is_watched(link)});
    log_.reset();
  }

  Status check() const override {
    if (feeds_itself_ || std::ranges::any_of(used_, [](const Use& use) { return !use.link->tensor; }))
      return Status::expired;
    for (const Place& place : places_) {
      if (place.is_unchanged()) continue;
      const bool may_return = place.kind != Kind::contents && is_plain(place.found);
      return may_return ? Status::differs : Status::expired;
    }
    for (const auto& [place, link] : tensor_places_) {
      PyObject* now = place.current();
      const Handle* handle = now ? handle_in(now) : nullptr;
      if (!handle || (link && handle->link != link)) return Status::differs;
    }
    // NumPy may have been given a tensor that a tape now watches.
    const auto newly_watched = [](const Use& use) { return !use.was_watched && is_watched(use.link); };
    if (converted_ && std::ranges::any_of(used_, newly_watched)) return Status::differs;
    if (HandleLog::any_open()) tell_enclosing_traces();
    return Status::holds;
  }

  int traverse(visitproc visit, void* arg) const {
    const auto visit_place = [&](const Place& place) {
      for (const nb::object* held : {&place.owner, &place.key, &place.found}) Py_VISIT(held->ptr());
      return 0;
    };
    for (const Place& place : places_) {
      if (const int stop = visit_place(place)) return stop;
    }
    for (const auto& [place, link] : tensor_places_) {
      if (const int stop = visit_place(place)) return stop;
    }
    return 0;
  }

 private:
  struct Use {
    Link link;
    bool was_watched;
  };

  /// It keeps no tensor alive. Without a link the trace did not use the tensor, so any other will do.
  struct TensorPlace {
    Place place;
    Link link;
  };

  static bool is_watched(const Link& link) {
    return link->tensor && frontend::watcher_of(*link->tensor) != frontend::Watcher::none;
  }

  /// The places as they are now, without those that the function itself changes, such as a count of its
  /// calls.
  std::vector<Place> places_left_alone(const HandleLog& log) {
    const std::vector<Place> before = std::exchange(places_, {});
    std::set<decltype(identity_of(before[0]))> changed;
    std::set<PyObject*> resized;
    for (const Place& place : before) {
      if (place.is_unchanged()) continue;
      if (place.kind == Kind::length || place.kind == Kind::members) resized.insert(place.owner.ptr());
      // What is filled in on first use counts from then on.
      const bool was_empty = !place.found.is_valid() || place.found.is_none();
      if (place.kind == Kind::contents || !was_empty) changed.insert(identity_of(place));
      if (place.is_named && is_plain(was_empty ? place.current() : place.found.ptr())) feeds_itself_ = true;
      if (was_empty) continue;
      const Handle* handle = handle_in(place.found);
      feeds_itself_ = feeds_itself_ || (handle && log.used.contains(handle->link)) ||
                      PyFloat_Check(place.found.ptr()) || derives_from(place.found, "numpy.ndarray");
    }
    std::vector<Place> after = places_reached_from(std::exchange(roots_, {}));
    if (changed.empty() && resized.empty()) return after;
    std::erase_if(after, [&](const Place& place) {
      return resized.contains(place.owner.ptr()) || changed.contains(identity_of(place));
    });
    return after;
  }

  void tell_enclosing_traces() const {
    for (const Use& use : used_) HandleLog::note_use(use.link);
    if (converted_) HandleLog::note_conversion();
  }

  std::vector<nb::handle> roots_;
  std::unique_ptr<HandleLog> log_;
  std::vector<Place> places_;
  std::vector<TensorPlace> tensor_places_;
  std::vector<Use> used_;
  bool converted_ = false;
  /// It replaces data that it reads, as in `key = split(key)[0]` or a step count, so no trace serves twice.
  bool feeds_itself_ = false;
};

}  // namespace

void install_guards() {
  tools::make_guard = [](const Value& f, const tools::Values& constants) -> std::unique_ptr<tools::Guard> {
    return std::make_unique<ClosureGuard>(f, constants);
  };
}

int traverse_guards(const tools::Object& function, visitproc visit, void* arg) {
  int stop = 0;
  tools::for_each_guard(function, [&](const tools::Guard& guard) {
    if (stop == 0) stop = static_cast<const ClosureGuard&>(guard).traverse(visit, arg);
  });
  return stop;
}

}  // namespace jacana::python
