#include <atomic>
#include <mutex>

#include "tools/python/bridge.hpp"
#include "tools/table/host_lock.hpp"

namespace jacana::python {
namespace {

/// References dropped without the GIL. Waiting for it there could deadlock with a lock of the library.
class Orphans {
 public:
  static Orphans& instance() {
    // Never destroyed: the library's caches may drop references while the process exits.
    static auto* const orphans = new Orphans;
    return *orphans;
  }

  void add(PyObject* object) {
    const std::scoped_lock lock(mutex_);
    objects_.push_back(object);
    if (waiting_.exchange(true)) return;
    const auto release_later = [](void* /*unused*/) {
      instance().release();
      return 0;
    };
    Py_AddPendingCall(release_later, nullptr);
  }

  void release() {
    if (!waiting_) return;
    std::vector<PyObject*> objects;
    {
      const std::scoped_lock lock(mutex_);
      objects.swap(objects_);
      waiting_ = false;
    }
    for (PyObject* object : objects) Py_DECREF(object);
  }

 private:
  std::mutex mutex_;
  std::vector<PyObject*> objects_;
  std::atomic<bool> waiting_ = false;
};

}  // namespace

Reference::~Reference() {
  if (!Py_IsInitialized()) return;
  if (PyGILState_Check()) {
    Py_DECREF(object_);
  } else {
    Orphans::instance().add(object_);
  }
}

void install_host_lock() {
  tools::host_lock.release = []() -> void* { return PyGILState_Check() ? PyEval_SaveThread() : nullptr; };
  tools::host_lock.reacquire = [](void* token) {
    parked_at_exit([&] { PyEval_RestoreThread(static_cast<PyThreadState*>(token)); });
    Orphans::instance().release();
  };
}

}  // namespace jacana::python
