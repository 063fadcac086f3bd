#include <atomic>

#include "jacana/frontend.hpp"
#include "tools/python/bridge.hpp"
#include "tools/table/host_lock.hpp"
#include "tools/table/line_writer.hpp"

namespace jacana::python {
namespace {

/// A reference dropped without the GIL. Waiting for it there could deadlock with a lock of the library.
struct Orphan {
  PyObject* object;
  Orphan* next;
};

/// A list without a lock, which a child of fork could find taken.
std::atomic<Orphan*> orphans = nullptr;

/// `PyGILState_Check` would say yes for ever once the process has made a sub-interpreter.
bool holds_gil() {
#if PY_MINOR_VERSION >= 13
  const PyThreadState* running = PyThreadState_GetUnchecked();
#else
  const PyThreadState* running = _PyThreadState_UncheckedGet();
#endif
  return running != nullptr && running == PyGILState_GetThisThreadState();
}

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
  if (holds_gil()) {
    Py_DECREF(object_);
  } else {
    add_orphan(object_);
  }
}

void install_host_lock() {
  tools::host_lock.release = []() -> void* { return holds_gil() ? PyEval_SaveThread() : nullptr; };
  tools::host_lock.reacquire = [](void* token) {
    parked_at_exit([&] { PyEval_RestoreThread(static_cast<PyThreadState*>(token)); });
    release_orphans();
  };
  frontend::set_around_waits([](const std::function<void()>& wait) {
    const tools::Unlocked unlocked;
    wait();
  });
  // Through `sys.stdout`, so that the lines keep their place among those of `print`, and reach a notebook.
  tools::line_writer = [](const std::string& line) {
    const Gil gil;
    const tools::Callable print{from_python(nb::module_::import_("builtins").attr("print"))};
    print(tools::Values{line});
  };
}

}  // namespace jacana::python
