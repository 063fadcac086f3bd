#include "runtime/collectives/launcher.hpp"

#include <dlfcn.h>
#include <fmt/core.h>
#include <link.h>

#include <cstdlib>
#include <vector>

#include "jacana/error.hpp"

namespace jacana::distribute {
namespace {

struct Launch {
  const char* variable = nullptr;
  /// Zero if the launcher does not say.
  long ranks = 0;
};

std::optional<Launch> find_launch() {
  // Not SLURM_NTASKS, which a batch script has too, though it runs alone.
  for (const char* variable : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
    if (const char* text = std::getenv(variable)) return Launch{variable, std::strtol(text, nullptr, 10)};
  }
  return std::getenv("PMIX_RANK") != nullptr ? std::optional(Launch{"PMIX_RANK"}) : std::nullopt;
}

/// Two MPIs have the same names for different things, so each would call into the other and abort.
void check_no_other_mpi(void* library) {
  // A profiler defines MPI_Init, but not this.
  constexpr const char* symbol = "PMPI_Init";
  std::vector<std::string> loaded;
  dl_iterate_phdr(
      [](dl_phdr_info* object, std::size_t /*size*/, void* names) {
        static_cast<std::vector<std::string>*>(names)->emplace_back(object->dlpi_name);
        return 0;
      },
      &loaded);
  const auto file_of = [](const void* address) {
    Dl_info found{};
    return dladdr(address, &found) != 0 ? found.dli_fname : "?";
  };
  const void* ours = dlsym(library, symbol);
  for (const std::string& name : loaded) {
    const std::unique_ptr<void, int (*)(void*)> object(dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD),
                                                       dlclose);
    const void* theirs = object ? dlsym(object.get(), symbol) : nullptr;
    if (ours == nullptr || theirs == nullptr || theirs == ours) continue;
    throw ValueError(
        fmt::format("distribute: this process uses the MPI in {}, but Jacana was built for the one in {}. "
                    "Install mpi4py, or build the program, for Jacana's MPI; or build Jacana for this one.",
                    file_of(theirs), file_of(ours)));
  }
}

auto load_library(const std::string& need) {
  const char* chosen = std::getenv("JACANA_MPI_LIBRARY");
  const char* file = chosen != nullptr && *chosen != 0 ? chosen : "libjacana_mpi.so";
  void* library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
  if (library != nullptr) {
    check_no_other_mpi(library);
    // MPI's own plug-ins look for its symbols globally. It is never unloaded.
    library = dlopen(file, RTLD_NOW | RTLD_GLOBAL);
  }
  void* symbol = library != nullptr ? dlsym(library, connect_symbol) : nullptr;
  if (symbol != nullptr) return reinterpret_cast<decltype(&jacana_mpi_connect_1)>(symbol);
  throw Error(fmt::format(
      "distribute: {}, but Jacana's MPI library cannot be loaded ({}). Install MPI's development package, "
      "such as libopenmpi-dev, and build or install Jacana again from source; or set JACANA_MPI_LIBRARY to "
      "the path of a libjacana_mpi.so of this version.",
      need, dlerror()));
}

}  // namespace

std::unique_ptr<const Transport> connect(const Connection& connection) {
  if (connection.communicator)
    return std::unique_ptr<const Transport>(load_library("a communicator was given")(connection));
  const std::optional<Launch> launch = find_launch();
  if (!launch || launch->ranks == 1) return nullptr;
  std::unique_ptr<const Transport> transport(load_library(
      fmt::format("a launcher started this process, as {} shows", launch->variable))(connection));
  if (launch->ranks == 0 || launch->ranks == transport->size()) return transport;
  throw Error(
      fmt::format("distribute: {} says that there are {} ranks, but MPI finds {}. Use the mpirun of the MPI "
                  "that Jacana was built with, or srun --mpi=pmix.",
                  launch->variable, launch->ranks, transport->size()));
}

}  // namespace jacana::distribute
