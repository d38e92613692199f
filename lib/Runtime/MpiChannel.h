// All that Ingot asks of MPI: messages among some ranks, which notice when one of them has left.
#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <span>
#include <string>
#include <vector>

struct ompi_communicator_t;

namespace ingot::mpi {

class Channel {
public:
  /// The messages to and from one member. Both sides must list the same sizes in the same order.
  struct Traffic {
    std::vector<std::span<const std::byte>> sent;
    std::vector<std::span<std::byte>> received;
  };

  /// Of all ranks. The first call loads and starts MPI.
  static Channel &world();
  /// All of `ranks`, which are in order, call this together. It lasts until the process ends.
  static Channel &open(const std::vector<int> &ranks);

  /// Sends to all ranks, and returns what each has announced by the time that all have, or that
  /// `patience` ends. It needs no call of theirs.
  static std::vector<std::string> announce(std::string_view text, std::chrono::seconds patience);

  explicit Channel(std::vector<int> ranks);

  /// Members are in the order of their ranks.
  size_t size() const { return ranks_.size(); }
  size_t self() const { return self_; }

  /// Takes the traffic with each member. Throws DeviceFailed, and leaves, if one of them has left.
  /// It sleeps between its polls, and longer if it is not urgent.
  void swap(std::span<const Traffic> traffic, bool isUrgent);
  /// Makes the other members' `swap` throw. Any thread may call it.
  void leave() noexcept;
  /// Whether the next `swap` is known to throw.
  bool isDeserted() const;

private:
  std::vector<int> ranks_;
  size_t self_;
  ompi_communicator_t *handle_;
  std::atomic<bool> hasLeft_ = false;
};

} // namespace ingot::mpi
