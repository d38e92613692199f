#include "GPU/Conv/Providers.h"

#include "GPU/Conv/Libraries.h"
#include "GPU/Conv/TensorCoreConv.h"
#include "Tensor/Kinds.h"

#include <glog/logging.h>

namespace ingot::gpu {
namespace {

using Library = LibraryCall::Library;

std::optional<Library> forcedLibrary(GpuKernels kernels) {
  if (kernels == GpuKernels::CuDnn)
    return Library::CuDnn;
  return kernels == GpuKernels::CuBlasLt ? std::optional(Library::CuBlasLt) : std::nullopt;
}

} // namespace

bool Providers::wantsTensorCores(ElemKind kind) const {
  return api_ == Api::Cuda && config_.kernels != GpuKernels::Plain &&
         (isHalf(kind) || kind == ElemKind::U8 || (kind == ElemKind::F32 && config_.allowsTf32));
}

bool Providers::wantsPairs(ElemKind kind) const {
  return wantsTensorCores(kind) && !forcedLibrary(config_.kernels);
}

std::vector<Candidate> Providers::generated(const ConvStep &step, size_t most) const {
  std::vector<Candidate> candidates;
  if (wantsTensorCores(step.problem().kind))
    for (const Tiling &tiling : tilingsFor(step))
      if (candidates.size() < most)
        candidates.push_back(generateTensorCoreConv(step, tiling));
  return candidates;
}

std::optional<Candidate> Providers::offerToForcedLibrary(const ConvStep &step) {
  std::optional<Library> library = forcedLibrary(config_.kernels);
  if (!library)
    return std::nullopt;
  auto offer = proposeLibrary(step, *library, config_.allowsTf32);
  std::lock_guard lock(mutex_);
  if (const auto *declined = std::get_if<Declined>(&offer)) {
    declined_[declined->reason].push_back(quote(step.group.layer()));
    return std::nullopt;
  }
  hasTakenAny_ = true;
  return std::get<Candidate>(std::move(offer));
}

std::vector<Candidate> Providers::preferred(const ConvStep &step) {
  std::vector<Candidate> candidates = generated(step, 1);
  if (std::optional<Candidate> library = offerToForcedLibrary(step))
    candidates.insert(candidates.begin(), std::move(*library));
  return candidates;
}

std::vector<Candidate> Providers::contenders(const ConvStep &step) {
  constexpr size_t mostTilings = 12;
  if (std::optional<Candidate> library = offerToForcedLibrary(step))
    return {std::move(*library)};
  std::vector<Candidate> candidates = generated(step, mostTilings);
  if (api_ == Api::Cuda && config_.kernels == GpuKernels::Auto)
    for (Library library : {Library::CuDnn, Library::CuBlasLt})
      if (auto offer = proposeLibrary(step, library, config_.allowsTf32);
          std::holds_alternative<Candidate>(offer))
        candidates.push_back(std::get<Candidate>(std::move(offer)));
  return candidates;
}

void Providers::report() const {
  if (!forcedLibrary(config_.kernels))
    return;
  const char *name = config_.kernels == GpuKernels::CuDnn ? "cudnn" : "cublaslt";
  if (!hasTakenAny_)
    fail(ErrorCode::Unsupported, "-gpu-kernels={} can take no layer: {}", name,
         declined_.empty() ? "there is no convolution or matmul" : declined_.begin()->first);
  for (const auto &[reason, layers] : declined_)
    LOG(WARNING) << fmt::format("-gpu-kernels={} leaves {} to generated kernels, because {}", name,
                                fmt::join(layers, ", "), reason);
}

} // namespace ingot::gpu
