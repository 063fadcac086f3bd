#include "tests/fuzz/confinement.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <unistd.h>

#include <csignal>

#include "jacana/interrupt.hpp"
#include "tests/fuzz/target.hpp"

namespace jacana::fuzz {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t largest_block = 16 << 20;

thread_local bool confined = false;

/// A script can make neither links nor folders, so the path's text tells.
bool is_forbidden(std::string_view path) {
  const bool forbidden = confined && (path.starts_with('/') || path.find("..") != std::string_view::npos);
  if (forbidden) errno = EACCES;
  return forbidden;
}

struct Scratch {
  Scratch() {
    // Every save is synced, which costs nothing in memory.
    const fs::path parent = access("/dev/shm", W_OK) == 0 ? "/dev/shm" : fs::temp_directory_path();
    folder = parent / "jacana-fuzz-XXXXXX";
    require(mkdtemp(folder.data()) != nullptr, "a scratch folder can be made");
    setenv("JACANA_CACHE_DIR", folder.c_str(), 1);
  }
  ~Scratch() { fs::remove_all(folder); }

  std::string folder;
  std::FILE* nowhere = std::fopen("/dev/null", "w");
};

void interrupt_after(double seconds) {
  const auto microseconds = static_cast<std::int64_t>(1e6 * seconds);
  const itimerval timer{.it_interval = {.tv_usec = 5000},
                        .it_value = {microseconds / 1'000'000, microseconds % 1'000'000}};
  std::signal(SIGVTALRM, [](int) { request_interrupt(); });
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

}  // namespace

Confinement::Confinement(std::optional<double> seconds) {
  static const Scratch scratch;
  for (const fs::directory_entry& entry : fs::directory_iterator(scratch.folder)) fs::remove_all(entry);
  fs::current_path(scratch.folder);
  stdout = stderr = scratch.nowhere;
  if (seconds) interrupt_after(*seconds);
  confined = true;
}

Confinement::~Confinement() {
  confined = false;
  interrupt_after(0);
  withdraw_interrupt();
  stdout = outer_output_;
  stderr = outer_errors_;
  fs::current_path(outer_folder_);
}

// The linker sends the program's calls to the functions that it knows as __wrap_.
extern "C" {
int __real_open(const char* path, int flags, ...);
std::FILE* __real_fopen(const char* path, const char* mode);
void* __real_mmap(void* start, std::size_t size, int protection, int flags, int file, off_t offset);
void* __real__Znwm(std::size_t size);

int __wrap_open(const char* path, int flags, mode_t mode) {
  return is_forbidden(path) ? -1 : __real_open(path, flags, mode);
}

// The library only reads in this way, and libFuzzer must be able to write a finding.
std::FILE* __wrap_fopen(const char* path, const char* mode) {
  return mode[0] == 'r' && is_forbidden(path) ? nullptr : __real_fopen(path, mode);
}

void* __wrap_mmap(void* start, std::size_t size, int protection, int flags, int file, off_t offset) {
  return confined && size > largest_block ? MAP_FAILED
                                          : __real_mmap(start, size, protection, flags, file, offset);
}

void* __wrap__Znwm(std::size_t size) {
  if (confined && size > largest_block) throw std::bad_alloc();
  return __real__Znwm(size);
}
}

}  // namespace jacana::fuzz
