#include "Runtime/Gpu/StoredKernels.h"

#include "Runtime/Gpu/GpuKernel.h"
#include "Runtime/Manifest.h"

// NOLINTBEGIN(readability-identifier-naming): the library looks them up.
template <typename T>
struct nlohmann::adl_serializer<std::optional<T>> {
  static void to_json(json &stored, const std::optional<T> &value) {
    stored = value ? json(*value) : json();
  }
  static void from_json(const json &stored, std::optional<T> &value) {
    value = stored.is_null() ? std::nullopt : std::optional(stored.get<T>());
  }
};
// NOLINTEND(readability-identifier-naming)

namespace ingot::gpu {

INGOT_FIELDS(Binary, entry, image)
INGOT_FIELDS_EXCEPT(Launch, binary, blocks, threads, arguments, dynamicSharedBytes, clusterBlocks,
                    startsEarly)
INGOT_FIELDS(LibraryCall, library, kind, resultKind, allowsTf32, xShape, weightsShape, resultShape,
             strides, padsBefore, padsAfter, dilations, groups, weightsPerImage, x, weights, result,
             bias, residual, relu)
INGOT_FIELDS(Candidate, method, architecture, library, launches, scratchBytes, tolerance)
INGOT_FIELDS(GpuKernel, api, arguments, candidates, possibleError)

namespace {

struct Stored {
  std::vector<GpuKernel> kernels;
  std::vector<Binary> binaries;
  /// For all launches in a row, their positions in `binaries`.
  std::vector<size_t> uses;

  std::vector<Launch *> launches() {
    std::vector<Launch *> all;
    for (GpuKernel &kernel : kernels)
      for (Candidate &candidate : kernel.candidates)
        for (Launch &launch : candidate.launches)
          all.push_back(&launch);
    return all;
  }
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Stored, kernels, binaries, uses)

} // namespace

std::string saveKernels(std::span<const std::shared_ptr<const Kernel>> kernels) {
  Stored stored;
  for (const auto &kernel : kernels)
    stored.kernels.push_back(dynamic_cast<const GpuKernel &>(*kernel));
  std::map<std::string_view, size_t> byImage;
  for (const Launch *launch : stored.launches()) {
    auto [known, isNew] = byImage.try_emplace(launch->binary->image, stored.binaries.size());
    if (isNew)
      stored.binaries.push_back(*launch->binary);
    stored.uses.push_back(known->second);
  }
  return pack(stored);
}

std::vector<std::shared_ptr<const Kernel>> restoreKernels(std::string_view saved) {
  auto stored = unpack(saved).get<Stored>();
  std::vector<std::shared_ptr<const Binary>> binaries;
  binaries.reserve(stored.binaries.size());
  for (Binary &binary : stored.binaries)
    binaries.push_back(std::make_shared<const Binary>(std::move(binary)));
  for (size_t index = 0; Launch * launch : stored.launches())
    launch->binary = binaries.at(stored.uses.at(index++));

  std::vector<std::shared_ptr<const Kernel>> kernels;
  kernels.reserve(stored.kernels.size());
  for (GpuKernel &kernel : stored.kernels)
    kernels.push_back(std::make_shared<const GpuKernel>(std::move(kernel)));
  return kernels;
}

} // namespace ingot::gpu
