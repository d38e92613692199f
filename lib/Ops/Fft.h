#pragma once

#include "Ops/Operator.h"

namespace ingot {

/// The discrete Fourier transform along one axis. Neither direction is scaled. Its operand is f32,
/// with the real and the imaginary part along a last axis of extent 2.
struct Fft final : Standalone {
  int64_t axis;
  bool inverse;
  /// If not empty, that side is packed for an exchange: memory holds all the elements from the
  /// first cut of `axis` up to the second, then those up to the third, and so on, each piece in
  /// row-major order. The cuts rise strictly from 0 to the length.
  Shape operandCuts, resultCuts;

  explicit Fft(int64_t axis = 0, bool inverse = false) : axis(axis), inverse(inverse) {}
  std::string_view kind() const override { return "Fft"; }
  Attributes attributes() override {
    return {{"axis", &axis},
            {"inverse", &inverse},
            {"operandCuts", &operandCuts},
            {"resultCuts", &resultCuts}};
  }
  size_t operandCount() const override { return 1; }
  Types infer(const Types &operands) const override;
  /// 5 n log2(n) for each transform, as is usual.
  int64_t countOperations(const Node &node) const override;
  void evaluate(std::span<const Tensor> operands, std::span<Tensor> results) const override;
};

} // namespace ingot
