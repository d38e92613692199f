// What the writer and the loader of a bundle agree on. docs/bundles.md describes the files.
#pragma once

#include "Runtime/CpuKernel.h"
#include "Support/Hash.h"

#include <array>

namespace ingot {

constexpr uint64_t bundleVersion = 1;
constexpr std::string_view bundleFormatName = "ingot-bundle";
/// GPU bundles share only the weights' form with the others, and count their versions apart.
constexpr uint64_t gpuBundleVersion = 1;
constexpr std::string_view gpuBundleFormatName = "ingot-gpu-bundle";

constexpr std::string_view manifestSuffix = ".manifest.json";
constexpr std::string_view weightsSuffix = ".weights.bin";
constexpr std::string_view librarySuffix = ".so";
constexpr std::string_view gpuKernelsSuffix = ".kernels.bin";

/// Ties a bundle's files together. It is in the object, and at both ends of the weights.
struct BundleStamp {
  std::array<char, 8> magic = {'I', 'N', 'G', 'O', 'T', 'W', 'T', 'S'};
  uint64_t version = bundleVersion;
  /// Of the manifest, which holds the digests of all kernels and constants.
  Digest build;

  bool operator==(const BundleStamp &) const = default;
};

struct BundleManifest {
  struct Constant {
    /// In the weights.
    int64_t offset;
    std::string digest;
  };
  /// The network, compiled for one instruction set.
  struct Variant {
    std::string name;
    std::string features;
    Artifact artifact;
    /// One for each of the artifact's.
    std::vector<Constant> constants;
    /// One of each for each step. A kernel's name is a digest of its code.
    std::vector<cpu::Launch> launches;
    std::vector<std::string> kernels;
  };

  std::string entry;
  std::string triple;
  int64_t weightsBytes = 0;
  /// The first that the processor can run is used.
  std::vector<Variant> variants;
};

struct GpuBundleManifest {
  /// "CUDA" or "OpenCL".
  std::string backend;
  Artifact artifact;
  /// One for each of the artifact's.
  std::vector<BundleManifest::Constant> constants;
  int64_t weightsBytes = 0;
  /// The digest of the file with a kernel for each step.
  std::string kernels;
};

/// What a bundle's library exports under the entry's name and `loaderSuffix`.
struct BundleLoaderTable {
  const BundleStamp *stamp;
  /// Negative if the processor can run none.
  int (*chooseVariant)();
  cpu::EntryPoint (*kernelOf)(size_t variant, size_t step);
};
constexpr std::string_view loaderSuffix = "_loader";

} // namespace ingot
