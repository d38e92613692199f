// What the GPU backends compile a step to. It is plain data, so a bundle can hold it.
#pragma once

#include "Runtime/Artifact.h"

#include <array>
#include <optional>

namespace ingot::gpu {

enum class Api : uint8_t { Cuda, OpenCl };

constexpr std::string_view backendName(Api api) { return api == Api::Cuda ? "CUDA" : "OpenCL"; }

struct Binary {
  /// The one function in it. The name is a digest of its source.
  std::string entry;
  /// A cubin, or OpenCL C.
  std::string image;
};

/// Beside a step's buffers, a launch can take these.
/// `Candidate::scratchBytes` of memory, whose content is undefined when the first launch starts.
constexpr size_t scratchArgument = 1'000'000;
/// An i32. To raise `possibleError`, a kernel sets it to the number that it is passed, unless an
/// earlier one has set it. In the signature, the number is an int that follows the buffer.
constexpr size_t statusArgument = scratchArgument + 1;

struct Launch {
  std::shared_ptr<const Binary> binary;
  std::array<int64_t, 3> blocks = {1, 1, 1};
  int threads = 1;
  /// Positions among the step's arguments. In CUDA each is a pointer. In OpenCL each is a buffer
  /// and then a ulong, its offset in bytes. All are aligned to 64 bytes.
  std::vector<size_t> arguments;

  // For CUDA only.
  int dynamicSharedBytes = 0;
  /// So many blocks along the last axis form a cluster.
  int clusterBlocks = 1;
  /// It waits by itself for the kernel before it, and may be started while that one runs.
  bool startsEarly = false;
};

/// result = relu(conv(x, weights) + bias + residual), by a library, with sums in f32.
struct LibraryCall {
  enum class Library : uint8_t { CuDnn, CuBlasLt };

  Library library;
  /// Of x and the weights.
  ElemKind kind;
  /// `kind`, or F32. Of the bias and the residual too.
  ElemKind resultKind;
  bool allowsTf32 = false;
  /// [images, spatial..., channels]; [outputs, spatial..., channels / groups]; and as `xShape`.
  Shape xShape, weightsShape, resultShape;
  Shape strides, padsBefore, padsAfter, dilations;
  int64_t groups = 1;
  /// As in a batched matmul: one set of weights after another.
  bool weightsPerImage = false;

  /// Arguments, as in a launch. The result may lie where the residual does.
  size_t x, weights, result;
  std::optional<size_t> bias, residual;
  bool relu = false;
};

/// One way to run a step: the library's call, if there is one, and then the launches.
struct Candidate {
  /// Such as "wgmma 128x128". It tells a step's candidates for one architecture apart.
  std::string method;
  /// 90 for sm_90, and 0 in OpenCL.
  int architecture = 0;
  std::optional<LibraryCall> library;
  std::vector<Launch> launches;
  int64_t scratchBytes = 0;
  /// Set for tensor cores and libraries: the relative error, in the 2-norm, that it may have
  /// against the plain candidate. A device checks that before the first use.
  std::optional<double> tolerance;

  std::string_view provider() const {
    return !library                                          ? "generated"
           : library->library == LibraryCall::Library::CuDnn ? "cudnn"
                                                             : "cublaslt";
  }
  /// Whether a GPU of this compute capability can run it. Code for sm_90 and later is specific.
  bool runsOn(int capability) const {
    return architecture == capability ||
           (architecture < 90 && architecture / 10 == capability / 10 && architecture < capability);
  }
};

struct GpuKernel final : Kernel {
  Api api = Api::Cuda;
  /// The step's operands, and then its one result.
  std::vector<Type> arguments;
  /// A device takes the first that it can run and finds right. For each architecture, the last is
  /// plain: it has no tolerance.
  std::vector<Candidate> candidates;
  /// What a launch with a `statusArgument` reports.
  std::string possibleError;

  std::string_view provider() const override { return candidates.front().provider(); }
  std::string_view method() const override { return candidates.front().method; }
};

} // namespace ingot::gpu
