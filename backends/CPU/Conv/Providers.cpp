#include "CPU/Conv/Providers.h"

#include "CPU/Conv/LibraryCall.h"
#include "CPU/Conv/Methods.h"
#include "IR/Rewrite.h"
#include "Ops/Conv.h"
#include "Ops/ConvGradients.h"
#include "Ops/MatMul.h"
#include "Support/ProgressBar.h"

#include <glog/logging.h>

#include <map>

namespace ingot::cpu {
namespace {

Offer offerFrom(CpuKernels library, const Layer &layer) {
  if (layer.problem.weightsPerImage)
    return Declined{"its weights differ along the batch"};
  if (layer.problem.kind == ElemKind::F64)
    return Declined{"it is f64"};
  return library == CpuKernels::OneDnn ? oneDnnProvider(layer) : xsmmProvider(layer);
}

std::string nameOf(CpuKernels library) { return library == CpuKernels::OneDnn ? "onednn" : "xsmm"; }

/// They have no estimate, so only tuning chooses them.
void proposeLibraries(const Layer &layer, Candidates &candidates) {
  for (CpuKernels library : {CpuKernels::OneDnn, CpuKernels::Xsmm})
    if (std::holds_alternative<Value>(offerFrom(library, layer))) // Its nodes stay unused.
      candidates.push_back({nameOf(library), candidates[0].cycles, [=](const Layer &chosen) {
                              return std::get<Value>(offerFrom(library, chosen));
                            }});
}

/// Drops the candidates whose weights are clearly larger than they need be. A direct one stays,
/// since tuning checks the others against it.
void keepCompact(const Layer &layer, Candidates &candidates) {
  std::map<std::string, int64_t> bytes;
  int64_t direct = INT64_MAX;
  for (const Candidate &candidate : candidates) {
    const Node &conv = lower(candidate, layer).node(); // Its nodes stay unused.
    for (Value packed : std::span(conv.operands).subspan(1))
      bytes[candidate.name] += packed.type().bytes();
    if (candidate.name.starts_with("direct"))
      direct = std::min(direct, bytes[candidate.name]);
  }
  std::erase_if(candidates,
                [&](const Candidate &c) { return bytes[c.name] - direct > direct / 8; });
}

/// What a library that was asked for by name has done with the layers.
class ForcedLibrary {
public:
  explicit ForcedLibrary(CpuKernels library) : library_(library) {}

  Offer offer(const Layer &layer) {
    Offer result = offerFrom(library_, layer);
    if (const auto *declined = std::get_if<Declined>(&result))
      declined_[declined->reason].push_back(quote(layer.node.layer));
    else
      ++taken_;
    return result;
  }

  void report() const {
    std::string name = nameOf(library_);
    if (taken_ == 0)
      fail(ErrorCode::Unsupported, "-cpu-kernels={} can take no layer: {}", name,
           declined_.empty() ? "there is no convolution or matmul" : declined_.begin()->first);
    for (const auto &[reason, layers] : declined_)
      LOG(WARNING) << fmt::format("-cpu-kernels={} leaves {} to generated kernels, because {}",
                                  name, fmt::join(layers, ", "), reason);
  }

private:
  CpuKernels library_;
  int taken_ = 0;
  std::map<std::string, std::vector<std::string>> declined_;
};

bool isProduct(const Node &node) {
  return node.as<Conv>() || node.as<MatMul>() || node.as<ConvWeightsGradient>();
}

} // namespace

bool convolvesOnlyPadding(const Node &node) {
  return node.as<Conv>() && node.operands[0].type().size() == 0 && node.result().type().size() > 0;
}

Function chooseProviders(Function function, const Target &target, CpuKernels choice, Tuner *tuner,
                         Packing packing) {
  std::optional<ForcedLibrary> forced;
  if (choice == CpuKernels::OneDnn || choice == CpuKernels::Xsmm)
    forced.emplace(choice);
  int64_t layers = 0;
  for (const Node &node : function.graph().nodes())
    layers += isProduct(node);
  ProgressBar progress(tuner ? "Tuning" : "Choosing kernels", layers);
  auto choose = [&](Rewriter &r, const Node &node) -> Replacement {
    progress.advance();
    Builder b(r.graph());
    bool isEmptySum = node.as<ConvWeightsGradient>() &&
                      (node.operands[0].type().size() == 0 || node.operands[1].type().size() == 0);
    if (node.result().type().size() == 0 || isEmptySum)
      return b.constant(Tensor(node.result().type()));
    if (convolvesOnlyPadding(node))
      fail(ErrorCode::Unsupported, "the CPU backend cannot convolve nothing but padding");
    Layer layer{node, ConvProblem::of(node),   target,
                b,    r.map(node.operands[0]), r.map(node.operands[1])};
    Candidates candidates = candidatesFor(layer);
    layer.cycles = candidates.front().cycles; // A library has no estimate of its own.
    if (Offer offer = forced ? forced->offer(layer) : Declined();
        std::holds_alternative<Value>(offer))
      return std::get<Value>(offer);
    if (packing == Packing::Compact && !layer.isGradient())
      keepCompact(layer, candidates);
    if (tuner && choice == CpuKernels::Auto && target.isHost)
      proposeLibraries(layer, candidates);
    return lower(tuner ? tuner->fastest(layer, candidates) : candidates.front(), layer);
  };
  Function result = rewriteEach(&isProduct, std::move(function), choose);
  if (forced)
    forced->report();
  return result;
}

} // namespace ingot::cpu
