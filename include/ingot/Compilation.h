#pragma once

#include "ingot/Type.h"

#include <chrono>
#include <iosfwd>
#include <memory>

namespace ingot {

/// The ranges that a model's tensors took on sample data.
class Profile;

/// Reads a file that `-dump-profile` wrote.
std::shared_ptr<const Profile> loadProfile(const std::string &path);

/// Where zero lies among an activation's 256 levels.
enum class QuantizationSchema : uint8_t {
  Asymmetric,
  Symmetric,
  /// Symmetric, but a tensor that is never negative has all levels for its positive values.
  SymmetricWithUint8,
  /// Symmetric, and every scale is a power of two, the weights' too.
  SymmetricWithPower2Scale,
};

/// How much of an activation's range is given up for finer steps.
enum class Calibration : uint8_t { None, KullbackLeibler, Percentile };

/// No setting changes the types of a network's inputs and outputs.
struct PrecisionConfig {
  /// F32, F16 or BF16: how what is f32, and is not quantized, is stored.
  ElemKind floatKind = ElemKind::F32;
  /// If set, convolutions, matmuls and pools run in int8, with per-channel weights.
  std::shared_ptr<const Profile> profile;
  /// Operator kinds and layer names that stay as they are.
  std::vector<std::string> keepOriginalPrecision;
  /// Operator kinds and layer names that are not quantized, and still follow `floatKind`.
  std::vector<std::string> keepFloatingPoint;
  QuantizationSchema schema = QuantizationSchema::Asymmetric;
  Calibration calibration = Calibration::None;
  /// Makes it an error, not a warning, if a convolution or a matmul cannot be quantized.
  bool assertAllNodesQuantized = false;
};

/// Whose convolution and matmul kernels the CPU backend uses.
enum class CpuKernels : uint8_t { Auto, Generated, OneDnn, Xsmm };

struct CpuConfig {
  /// An LLVM processor name, such as "x86-64-v3". Empty: the features of this machine.
  std::string mcpu;
  /// Features to add or remove, such as "-avx512f".
  std::string mattr;
  CpuKernels kernels = CpuKernels::Auto;
  /// A folder that keeps compiled networks from run to run. Empty: none.
  std::string cacheDir;
  /// Measures the candidates for each layer. Later compilations find the result in `cacheDir`.
  bool tune = false;
};

/// Whose convolution and matmul kernels the CUDA backend uses. `Plain` avoids the tensor cores.
enum class GpuKernels : uint8_t { Auto, Generated, Plain, CuDnn, CuBlasLt };

/// For the CUDA and OpenCL backends.
struct GpuConfig {
  /// Such as "sm_90". Empty: those of this machine's GPUs.
  std::vector<std::string> architectures;
  GpuKernels kernels = GpuKernels::Auto;
  /// Lets tensor cores multiply f32, whose operands then keep only 10 bits of their fraction.
  bool allowsTf32 = false;
  /// A folder that keeps compiled kernels from run to run. Empty: none.
  std::string cacheDir;
  /// Measures the candidates for each layer. Later compilations find the result in `cacheDir`.
  bool tune = false;
};

/// Where to write each stage, for those that are wanted.
struct DumpConfig {
  std::ostream *graph = nullptr;
  std::ostream *program = nullptr;
  std::ostream *llvmIr = nullptr;
  std::ostream *assembly = nullptr;
  /// The file for the final graph as DOT.
  std::string dotFile;
  /// Which layers are on which device, as a table and as DOT.
  std::ostream *partition = nullptr;
  std::string partitionDotFile;
  /// Each kernel in CUDA or OpenCL C.
  std::ostream *gpuSource = nullptr;
};

/// Requests that wait at the same time can run as one batch. Each keeps its own shapes and answer.
struct BatchingConfig {
  /// In requests. 1: no batching.
  unsigned maxBatchSize = 1;
  /// How long a request may wait for others, while a device is free.
  std::chrono::microseconds maxWait{0};
};

/// By default a network is split only if no one device can hold it and run all its operators.
struct PartitionConfig {
  /// If above 1, it becomes a pipeline over so many devices, even if it fits on fewer.
  unsigned parts = 0;

  struct Rule {
    /// A layer's name, or an operator kind.
    std::string nodes;
    /// A position in the HostManager's list.
    size_t device = 0;
  };
  /// Your own placement.
  std::vector<Rule> placement;
};

struct CompilationContext {
  PrecisionConfig precisionConfig;
  /// Copies the network to every device that has room for it.
  bool saturateHost = false;
  /// The runs of the network that one device takes at once.
  unsigned replicationCount = 1;
  /// Writes each function's final graph to final_graph_<name>.dot in the current folder.
  bool dumpFinalGraph = false;
  CpuConfig cpu;
  DumpConfig dump;
  BatchingConfig batching;
  PartitionConfig partition;
  /// Lets the name be taken. New requests then go to the new network, and the old one finishes
  /// those that it has accepted. Both are in memory meanwhile.
  bool replacesNetwork = false;
  GpuConfig gpu;
};

} // namespace ingot
