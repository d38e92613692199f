// The operators that copy whole rows. An index is i64, and a negative one counts from the end.
#pragma once

#include "Ops/Elementwise.h"

namespace ingot {

struct Concat final : Standalone {
  int64_t axis;
  int64_t parts;

  explicit Concat(int64_t axis = 0, int64_t parts = 1) : axis(axis), parts(parts) {}
  std::string_view kind() const override { return "Concat"; }
  Attributes attributes() override { return {{"axis", &axis}, {"parts", &parts}}; }
  size_t operandCount() const override { return std::max<int64_t>(parts, 1); }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

/// The same bits, as another number kind of the same width.
struct BitCast final : Standalone {
  ElemKind to;

  explicit BitCast(ElemKind to = ElemKind::F32) : to(to) {}
  std::string_view kind() const override { return "BitCast"; }
  Attributes attributes() override { return {{"to", &to}}; }
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

/// [outer, n, inner] and m indices give [outer, m, inner].
struct Gather final : Standalone {
  std::string_view kind() const override { return "Gather"; }
  size_t operandCount() const override { return 2; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

/// [n, inner], m indices and updates of [m, inner] give [n, inner]. The updates apply in order.
struct Scatter final : Standalone {
  /// Without one, an update replaces the row.
  std::optional<Opcode> combiner;

  explicit Scatter(std::optional<Opcode> combiner = std::nullopt) : combiner(combiner) {}
  std::string_view kind() const override;
  size_t operandCount() const override { return 3; }
  Types infer(const Types &operands) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

/// The message for an index that lies outside `extent`.
std::string indexError(int64_t extent);

} // namespace ingot
