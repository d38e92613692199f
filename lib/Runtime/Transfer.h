#pragma once

#include "Runtime/Artifact.h"

namespace ingot {

/// A step that moves bytes and has no code: each device carries it out in its own way.
struct Transfer final : Kernel {
  enum class Kind : uint8_t {
    /// n operands, then n results. A result may lie where its operand does.
    AllReduce,
    /// One operand and one result.
    Exchange,
    Copy,
    /// One argument, to or from `swapOffset` in the memory beyond the device's.
    SwapOut,
    SwapIn,
  };
  enum class Combiner : uint8_t { Sum, Product, Max, Min };
  struct Bytes {
    int64_t offset, count;
    bool operator==(const Bytes &) const = default;
  };

  Kind kind = Kind::Copy;
  /// Of the operands, or of the one argument.
  std::vector<Type> types;

  /// A collective runs among the devices of one line of the mesh.
  size_t meshAxis = 0;
  Combiner combiner = Combiner::Sum;
  /// For an exchange: what goes to each device of the line, and where what comes from it lands.
  std::vector<Bytes> sent, received;
  /// Each of those runs travels as so many equal rows. Their starts lie a stride apart, or if that
  /// is 0 they are adjacent.
  int64_t rows = 1, sentStride = 0, receivedStride = 0;

  int64_t swapOffset = 0;

  /// Those in the background start and end in their order, and others may overtake them. For a
  /// collective this is its lane, so it is the same on all devices.
  bool inBackground = false;
  /// In the background, so many of the following steps may run meanwhile. They touch nothing that
  /// it writes, and write nothing that it reads.
  int64_t stepsAlongside = 0;

  bool isCollective() const { return kind == Kind::AllReduce || kind == Kind::Exchange; }
  std::vector<Bytes> rowsSentTo(size_t position) const;
  std::vector<Bytes> rowsReceivedFrom(size_t position) const;
  /// By an exchange of the device at `position` of its line.
  int64_t bytesSentToOthers(size_t position) const;
  std::string_view provider() const override { return "transfer"; }
};

} // namespace ingot
