#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

/// All that passes between the core and the optional library, which alone includes MPI.
namespace jacana::distribute {

/// Bytes for each rank. The pieces lie one after another.
using ByteCounts = std::span<const std::int64_t>;

/// Moves bytes, any number of them. A failure of the network ends the job.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual int rank() const = 0;
  virtual int size() const = 0;
  virtual bool all_equal(std::uint64_t word) const = 0;
  virtual void broadcast(std::byte* data, std::int64_t count, int root) const = 0;
  /// This rank's piece is in its place already.
  virtual void all_gather(std::byte* pieces, ByteCounts counts) const = 0;
  virtual void all_to_all(const std::byte* from, ByteCounts sent, std::byte* to,
                          ByteCounts received) const = 0;
};

struct Connection {
  /// A Fortran handle. Without one the ranks are all of the job's, and MPI is initialised if need be.
  std::optional<std::int64_t> communicator;
  /// Called as MPI is finalised, while the transport still works.
  void (*at_end)() = nullptr;
};

/// The caller owns the result. Throws `ValueError`. The number changes whenever this file does, so that a
/// library of another version is refused.
extern "C" Transport* jacana_mpi_connect_1(const Connection& connection);
inline constexpr const char* connect_symbol = "jacana_mpi_connect_1";

}  // namespace jacana::distribute
