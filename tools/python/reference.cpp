#include <atomic>

#include "tools/python/bridge.hpp"
#include "tools/table/host_lock.hpp"

namespace jacana::python {
namespace {

/// A reference dropped without the GIL. Waiting for it there could deadlock with a lock of the library.
struct Orphan {
  PyObject* object;
  Orphan* next;
};

/// A list without a lock, which a child of fork could find taken.
std::atomic<Orphan*> orphans = nullptr;

int release_orphans(void* /*unused*/ = nullptr) {
  for (Orphan* next = orphans.load() != nullptr ? orphans.exchange(nullptr) : nullptr; next != nullptr;) {
    const std::unique_ptr<Orphan> orphan(next);
    next = orphan->next;
    Py_DECREF(orphan->object);
  }
  return 0;
}

void add_orphan(PyObject* object) {
  auto* orphan = new Orphan{object, nullptr};
  Orphan* first = nullptr;
  while (!orphans.compare_exchange_weak(first, orphan)) orphan->next = first;
  if (first == nullptr) Py_AddPendingCall(release_orphans, nullptr);
}

}  // namespace

Reference::~Reference() {
  if (!Py_IsInitialized()) return;
  if (PyGILState_Check()) {
    Py_DECREF(object_);
  } else {
    add_orphan(object_);
  }
}

void install_host_lock() {
  tools::host_lock.release = []() -> void* { return PyGILState_Check() ? PyEval_SaveThread() : nullptr; };
  tools::host_lock.reacquire = [](void* token) {
    parked_at_exit([&] { PyEval_RestoreThread(static_cast<PyThreadState*>(token)); });
    release_orphans();
  };
}

}  // namespace jacana::python
