#include "jit/lazy/notes.hpp"

#include <algorithm>

#include "jit/base/mutex.hpp"
#include "jit/lazy/capture.hpp"

namespace jacana::lazy {
namespace {

struct Note {
  std::weak_ptr<ir::Deferred> value;
  std::shared_ptr<const std::string> text;
};

struct Notes {
  base::Mutex mutex;
  std::vector<Note> list;
};

Notes& notes() {
  // Never destroyed, so that other threads may still take derivatives at exit.
  static auto& instance = *new Notes();
  return instance;
}

}  // namespace

void attach_note(const ir::Value& value, std::shared_ptr<const std::string> note) {
  const std::scoped_lock lock(notes().mutex);
  std::vector<Note>& list = notes().list;
  if (list.size() == list.capacity()) {
    std::erase_if(list, [](const Note& old) { return old.value.expired(); });
    list.reserve(2 * list.size());
  }
  list.push_back({value, std::move(note)});
}

std::string notes_behind(const ir::Values& values) {
  std::unique_lock lock(notes().mutex);
  const std::vector<Note> all = notes().list;
  lock.unlock();
  ir::Values roots = values;
  std::vector<const std::string*> texts;
  for (const Note& note : all) {
    ir::Value value = note.value.lock();
    if (!value) continue;
    roots.push_back(std::move(value));
    texts.push_back(note.text.get());
  }
  // A capture numbers nodes as it meets them, so those behind `values` come first.
  const std::vector<ir::NodeId> ids = ir::Capture(roots, {}).graph().outputs;
  const ir::NodeId last = *std::max_element(ids.begin(), ids.begin() + std::ssize(values));
  std::string lines;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    if (ids[values.size() + i] <= last && lines.find(*texts[i] + '\n') == std::string::npos)
      lines += *texts[i] + '\n';
  }
  return lines;
}

}  // namespace jacana::lazy
