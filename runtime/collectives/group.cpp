#include "runtime/collectives/group.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <mutex>

#include "jacana/distribute.hpp"
#include "runtime/collectives/launcher.hpp"

namespace jacana::distribute {
namespace {

constexpr std::string_view ending = "the end of the program";

class Group {
 public:
  /// Never destroyed: the ranks leave the group while the process exits.
  static Group& instance() {
    static auto* const group = new Group;
    return *group;
  }

  /// Null for one rank with no launcher.
  const Transport* transport() {
    if (!joined_.load(std::memory_order_acquire)) join(std::nullopt);
    return transport_.get();
  }

  /// False if the ranks were joined before.
  bool join(std::optional<std::int64_t> communicator) {
    const std::scoped_lock lock(mutex_);
    if (joined_) return false;
    transport_ = connect({communicator, [] { instance().leave(); }});
    joined_.store(true, std::memory_order_release);
    return true;
  }

  void run(std::string_view purpose, std::int64_t bytes, const std::function<void(const Transport&)>& move) {
    const std::scoped_lock lock(mutex_);
    if (left_) throw ValueError(fmt::format("{}: MPI has been finalised. Do that last.", purpose));
    if (const std::optional<std::string> message = disagreement(purpose)) throw ValueError(*message);
    move(*transport_);
    bytes_sent_ += bytes;
    ++exchanges_;
  }

  Traffic traffic() const { return {bytes_sent_, exchanges_}; }

 private:
  std::optional<std::string> disagreement(std::string_view purpose) const {
    if (transport_->all_equal(std::hash<std::string_view>()(purpose))) return std::nullopt;
    const std::vector<std::string> all = gathered_texts(purpose);
    const auto other = std::ranges::find_if(all, [&](const std::string& text) { return text != all[0]; });
    if (other == all.end())
      return "distribute: the ranks run different builds of Jacana. Install one on all.";
    return fmt::format(
        "distribute: the ranks disagree. Rank 0 is at {}, but rank {} is at {}. All must make the same calls "
        "in the same order, with the same shapes and dtypes.",
        all[0], other - all.begin(), *other);
  }

  std::vector<std::string> gathered_texts(std::string_view own) const {
    const int rank = transport_->rank();
    std::vector<std::int64_t> lengths(transport_->size(), std::ssize(own));
    transport_->all_gather(reinterpret_cast<std::byte*>(lengths.data()),
                           std::vector<std::int64_t>(lengths.size(), sizeof(std::int64_t)));
    std::vector<std::string> texts;
    for (int root = 0; root < transport_->size(); ++root) {
      std::string& text =
          texts.emplace_back(root == rank ? std::string(own) : std::string(lengths[root], ' '));
      transport_->broadcast(reinterpret_cast<std::byte*>(text.data()), lengths[root], root);
    }
    return texts;
  }

  /// Answers each call that the others still make, so that they get an error and do not wait for ever.
  void leave() {
    const std::scoped_lock lock(mutex_);
    while (!transport_->all_equal(std::hash<std::string_view>()(ending))) gathered_texts(ending);
    left_ = true;
  }

  std::mutex mutex_;
  std::atomic<bool> joined_ = false;
  bool left_ = false;
  std::unique_ptr<const Transport> transport_;
  std::atomic<std::int64_t> bytes_sent_ = 0;
  std::atomic<std::int64_t> exchanges_ = 0;
};

}  // namespace

int rank() {
  const Transport* transport = Group::instance().transport();
  return transport != nullptr ? transport->rank() : 0;
}

int size() {
  const Transport* transport = Group::instance().transport();
  return transport != nullptr ? transport->size() : 1;
}

void use_communicator(std::int64_t fortran_handle) {
  if (Group::instance().join(fortran_handle)) return;
  throw ValueError(
      "use_communicator: the ranks are settled already. Call it once, before anything else in distribute.");
}

Traffic traffic() { return Group::instance().traffic(); }

void together(std::string_view purpose, std::int64_t bytes_sent,
              const std::function<void(const Transport&)>& move) {
  Group::instance().run(purpose, bytes_sent, move);
}

}  // namespace jacana::distribute
