#include <mpi.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <cstdlib>
#include <limits>
#include <numeric>
#include <string>
#include <vector>

#include "jacana/error.hpp"
#include "runtime/collectives/transport.hpp"

namespace jacana::distribute {
namespace {

/// MPI counts in ints. This is not configurable, so all ranks cut a message at the same places.
constexpr std::int64_t chunk_bytes = std::int64_t{1} << 30;

template <class Byte, class Action>
void for_each_chunk(Byte* data, std::int64_t count, const Action& action) {
  for (std::int64_t done = 0; done < count; done += chunk_bytes)
    action(data + done, static_cast<int>(std::min(chunk_bytes, count - done)));
}

/// A communicator of its own keeps Jacana's messages apart from the application's. Until its handler is set,
/// the parent's applies, and mpi4py's only returns the error.
MPI_Comm duplicate_of(MPI_Comm parent) {
  MPI_Comm duplicate = MPI_COMM_NULL;
  if (const int code = MPI_Comm_dup(parent, &duplicate); code != MPI_SUCCESS) {
    std::array<char, MPI_MAX_ERROR_STRING> reason{};
    int length = 0;
    MPI_Error_string(code, reason.data(), &length);
    throw ValueError("distribute: MPI cannot duplicate the communicator (" +
                     std::string(reason.data(), length) +
                     "). Free those that are no longer needed, or give another to use_communicator.");
  }
  MPI_Comm_set_errhandler(duplicate, MPI_ERRORS_ARE_FATAL);
  return duplicate;
}

class MpiTransport : public Transport {
 public:
  MpiTransport(MPI_Comm parent, void (*at_end)()) : at_end_(at_end), communicator_(duplicate_of(parent)) {
    MPI_Comm_rank(communicator_, &rank_);
    MPI_Comm_size(communicator_, &size_);
    // The first thing that MPI_Finalize does, whoever calls it, is to delete these attributes.
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, end, &key_, nullptr);
    MPI_Comm_set_attr(MPI_COMM_SELF, key_, this);
  }
  MpiTransport(const MpiTransport&) = delete;
  MpiTransport& operator=(const MpiTransport&) = delete;

  ~MpiTransport() override {
    at_end_ = [] {};
    if (communicator_ != MPI_COMM_NULL) MPI_Comm_delete_attr(MPI_COMM_SELF, key_);
  }

  int rank() const override { return rank_; }
  int size() const override { return size_; }

  bool all_equal(std::uint64_t word) const override {
    std::array<std::uint64_t, 2> ones_and_zeros = {word, ~word};
    MPI_Allreduce(MPI_IN_PLACE, ones_and_zeros.data(), 2, MPI_UINT64_T, MPI_BOR, communicator_);
    return (ones_and_zeros[0] & ones_and_zeros[1]) == 0;
  }

  void broadcast(std::byte* data, std::int64_t count, int root) const override {
    for_each_chunk(data, count, [&](std::byte* chunk, int bytes) {
      MPI_Bcast(chunk, bytes, MPI_BYTE, root, communicator_);
    });
  }

  void all_gather(std::byte* pieces, ByteCounts counts) const override {
    if (std::reduce(counts.begin(), counts.end()) > chunk_bytes) {
      for (int root = 0; root < size_; pieces += counts[root++]) broadcast(pieces, counts[root], root);
      return;
    }
    const std::vector<int> sizes(counts.begin(), counts.end());
    std::vector<int> starts(size_);
    std::exclusive_scan(sizes.begin(), sizes.end(), starts.begin(), 0);
    MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_BYTE, pieces, sizes.data(), starts.data(), MPI_BYTE, communicator_);
  }

  /// MPI_Alltoallv cannot reach past 2 GB into a buffer.
  void all_to_all(const std::byte* from, ByteCounts sent, std::byte* to, ByteCounts received) const override {
    std::vector<MPI_Request> requests;
    for (int peer = 0; peer < size_; to += received[peer++]) {
      for_each_chunk(to, received[peer], [&](std::byte* chunk, int bytes) {
        MPI_Irecv(chunk, bytes, MPI_BYTE, peer, 0, communicator_, &requests.emplace_back());
      });
    }
    for (int peer = 0; peer < size_; from += sent[peer++]) {
      for_each_chunk(from, sent[peer], [&](const std::byte* chunk, int bytes) {
        MPI_Isend(chunk, bytes, MPI_BYTE, peer, 0, communicator_, &requests.emplace_back());
      });
    }
    MPI_Waitall(static_cast<int>(requests.size()), requests.data(), MPI_STATUSES_IGNORE);
  }

 private:
  static int end(MPI_Comm /*self*/, int /*key*/, void* attribute, void* /*extra*/) {
    auto* transport = static_cast<MpiTransport*>(attribute);
    transport->at_end_();
    return MPI_Comm_free(&transport->communicator_);
  }

  void (*at_end_)();
  MPI_Comm communicator_;
  int key_ = MPI_KEYVAL_INVALID;
  int rank_ = 0;
  int size_ = 1;
};

bool holds(int (*question)(int*)) {
  int answer = 0;
  question(&answer);
  return answer != 0;
}

pid_t initialising_process = 0;

/// A rank that fails must not wait for the others, and not every launcher would end them.
void finish(int status, void* /*unused*/) {
  if (getpid() != initialising_process || holds(MPI_Finalized)) return;
  std::fflush(nullptr);
  if (status != 0) MPI_Abort(MPI_COMM_WORLD, status);
  MPI_Finalize();
}

MPI_Comm whole_job() {
  if (!holds(MPI_Initialized)) {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    initialising_process = getpid();
    on_exit(finish, nullptr);
  }
  return MPI_COMM_WORLD;
}

MPI_Comm given(std::int64_t handle) {
  if (!holds(MPI_Initialized))
    throw ValueError("use_communicator: MPI is not initialised. Call MPI_Init, or import mpi4py.MPI, first.");
  const bool fits =
      handle >= std::numeric_limits<MPI_Fint>::min() && handle <= std::numeric_limits<MPI_Fint>::max();
  MPI_Comm communicator = fits ? MPI_Comm_f2c(static_cast<MPI_Fint>(handle)) : MPI_COMM_NULL;
  const bool exists = communicator != MPI_Comm{} && communicator != MPI_COMM_NULL;
  int joins_two_groups = 0;
  if (exists) MPI_Comm_test_inter(communicator, &joins_two_groups);
  if (exists && joins_two_groups == 0) return communicator;
  throw ValueError("use_communicator: the handle " + std::to_string(handle) +
                   " is not that of an intracommunicator. Give one that this process belongs to.");
}

}  // namespace

Transport* jacana_mpi_connect_1(const Connection& connection) {
  if (holds(MPI_Finalized)) throw ValueError("distribute: MPI has been finalised. Do that last.");
  return new MpiTransport(connection.communicator ? given(*connection.communicator) : whole_job(),
                          connection.at_end);
}

}  // namespace jacana::distribute
