// The one file that knows libxsmm's API.
#include "CPU/Conv/LibraryCall.h"

#if defined(INGOT_HAS_XSMM)

#include "CPU/Conv/Panels.h"
#include "CPU/Conv/SparseWeights.h"
#include "CPU/WeightsGradient/Direct.h"
#include "Support/Arithmetic.h"

#include <libxsmm.h>

#include <deque>
#include <map>

namespace ingot::cpu {
namespace {

constexpr BlockPixels blockPixels = {48, 128};
constexpr int64_t mostChunkChannels = 64;
constexpr int64_t bytesPerWord = 4;

/// spmdm takes 48 or 96 pixels at a time and the rest one by one, so it wants long blocks.
constexpr BlockPixels sparseBlockPixels = {192, 192};
/// A slice has 128 inputs, and counts its nonzeros in 16 bits.
constexpr int64_t mostSparseChunkChannels = 256;

/// The signature of a batch-reduce GEMM, whatever its element kinds.
using BatchReduce = void (*)(const void *a, const void *b, void *c, const unsigned long long *count,
                             const unsigned long long *aOffsets, const unsigned long long *bOffsets,
                             ...);

/// For each line of pixels, a batch-reduce GEMM sums over the window's taps. libxsmm is
/// column-major, so its A is the weights and its B the pixels.
class XsmmRoutine final : public LibraryRoutine {
public:
  XsmmRoutine(const ConvProblem &problem, const Blocks &blocks, int64_t chunkChannels)
      : problem_(problem), blocks_(blocks), chunkChannels_(chunkChannels),
        groupBytes_(blocks.channelsPerGroup * byteSize(blocks.kind)) {
    forEachIndex(problem.size, [&](const Index &tap) {
      weightOffsets_.push_back(inputOffsets_.size() * groupBytes_ * chunkChannels);
      inputOffsets_.push_back(dot(tap, blocks.tapStrides));
    });
    for (int64_t rows : {blocks.rowsPerBlock, blocks.rowsInLastBlock})
      byRows_[rows] = prepare(rows);
  }

  std::string_view provider() const override { return "xsmm"; }
  bool hasCode() const { return byRows_.begin()->second.gemm && byRows_.rbegin()->second.gemm; }

  void sum(const std::byte *block, const std::byte *weights, std::byte *sums, std::byte *,
           int64_t rows, int64_t chunk) const override {
    const Lines &lines = byRows_.at(rows);
    unsigned long long taps = inputOffsets_.size();
    block += chunk * chunkChannels_ / problem_.outputsPerGroup * groupBytes_;
    weights += chunk * problem_.taps() * groupBytes_ * chunkChannels_;
    for (int64_t start : lines.starts) {
      lines.gemm(weights, block + start, sums, &taps, weightOffsets_.data(), inputOffsets_.data());
      sums += lines.length * chunkChannels_ * bytesPerWord;
    }
  }

private:
  struct Lines {
    BatchReduce gemm;
    int64_t length;
    Index starts;
  };

  Lines prepare(int64_t rows) const {
    Shape outer = problem_.output;
    outer[0] = rows;
    Lines lines{.length = outer.back()};
    outer.pop_back();
    const Index &pixelStrides = blocks_.pixelStrides;
    forEachIndex(outer,
                 [&](const Index &line) { lines.starts.push_back(dot(line, pixelStrides)); });

    auto m = static_cast<libxsmm_blasint>(chunkChannels_);
    auto n = static_cast<libxsmm_blasint>(lines.length);
    auto k = static_cast<libxsmm_blasint>(blocks_.channelsPerGroup);
    auto ldb = static_cast<libxsmm_blasint>(pixelStrides.back() / byteSize(blocks_.kind));
    const int noPrefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    auto dispatch = [&](auto dispatcher, auto one, int flags) {
      decltype(one) zero = 0;
      return reinterpret_cast<BatchReduce>(
          dispatcher(m, n, k, &m, &ldb, &m, &one, &zero, &flags, &noPrefetch));
    };
    lines.gemm =
        problem_.isInteger()
            ? dispatch(libxsmm_subimmdispatch_reducebatch_offs, 1, LIBXSMM_GEMM_FLAG_VNNI_A)
            : dispatch(libxsmm_smmdispatch_reducebatch_offs, 1.0F, LIBXSMM_GEMM_FLAG_NONE);
    return lines;
  }

  ConvProblem problem_;
  Blocks blocks_;
  int64_t chunkChannels_;
  int64_t groupBytes_;
  std::vector<unsigned long long> weightOffsets_, inputOffsets_;
  std::map<int64_t, Lines> byRows_;
};

/// Calls spmdm, libxsmm's sparse product for matrices of any size. Its generated sparse kernels do
/// not fit a layer: they hold an instruction for each nonzero, in at most 128 KiB.
class SparseXsmmRoutine final : public LibraryRoutine {
public:
  SparseXsmmRoutine(const Layer &layer, int64_t chunkChannels)
      : pixelsPerRow_(layer.problem.pixelsPerRow()) {
    // Only the tile sizes of this processor are wanted from libxsmm. Its own slices would take
    // more memory than dense weights do.
    libxsmm_CSR_sparseslice *unused = nullptr;
    libxsmm_spmdm_init(1, 1, 1, 1, &handle_, &unused);
    libxsmm_spmdm_destroy(&handle_);
    handle_.m = handle_.bm = static_cast<int>(chunkChannels);
    handle_.k = static_cast<int>(layer.problem.inputChannels());
    handle_.kb = static_cast<int>(ceilDiv(handle_.k, handle_.bk));

    Tensor weights = layer.constantWeights();
    for (int64_t output = 0; output < layer.problem.outputChannels(); output += chunkChannels)
      for (int64_t input = 0; input < handle_.k; input += handle_.bk)
        appendSlice(&weights.elements<float>()[output * handle_.k + input],
                    std::min<int64_t>(handle_.bk, handle_.k - input));
  }

  std::string_view provider() const override { return "xsmm"; }
  int64_t scratchBytes() const { return (handle_.bm + handle_.bk) * handle_.bn * bytesPerWord; }

  void sum(const std::byte *block, const std::byte *, std::byte *sums, std::byte *scratch,
           int64_t rows, int64_t chunk) const override {
    libxsmm_spmdm_handle handle = handle_;
    handle.base_ptr_scratch_B_scratch_C = reinterpret_cast<char *>(scratch);
    handle.n = static_cast<int>(rows * pixelsPerRow_);
    handle.nb = static_cast<int>(ceilDiv(handle.n, handle.bn));
    auto *slices = const_cast<libxsmm_CSR_sparseslice *>(&slices_[chunk * handle.kb]);
    const float one = 1;
    const float zero = 0;
    // What is channels-last here is transposed to spmdm.
    for (int part = 0; part < handle.nb; ++part)
      libxsmm_spmdm_compute_fp32_thread(&handle, 'N', 'T', &one, slices,
                                        reinterpret_cast<const float *>(block), 'T', &zero,
                                        reinterpret_cast<float *>(sums), part, 0, 1);
  }

private:
  struct CompressedRows {
    std::vector<uint16_t> starts = {0};
    std::vector<uint16_t> columns;
    std::vector<float> values;
  };

  void appendSlice(const float *corner, int64_t columns) {
    CompressedRows &rows = storage_.emplace_back();
    for (int64_t row = 0; row < handle_.m; ++row) {
      for (int64_t column = 0; column < columns; ++column)
        if (float value = corner[row * handle_.k + column]; value != 0) {
          rows.columns.push_back(column);
          rows.values.push_back(value);
        }
      rows.starts.push_back(rows.values.size());
    }
    slices_.push_back({rows.starts.data(), rows.columns.data(), rows.values.data()});
  }

  int64_t pixelsPerRow_;
  libxsmm_spmdm_handle handle_{};
  std::deque<CompressedRows> storage_;
  std::vector<libxsmm_CSR_sparseslice> slices_;
};

/// One GEMM for each block of the direct weights gradient. Its A is x, and its B the gradient,
/// which it reads transposed.
class XsmmGradientRoutine final : public LibraryRoutine {
public:
  explicit XsmmGradientRoutine(const DirectGradientPlan &plan) {
    auto words = [](int64_t bytes) { return static_cast<libxsmm_blasint>(bytes / bytesPerWord); };
    auto m = static_cast<libxsmm_blasint>(plan.extents().columns);
    auto n = static_cast<libxsmm_blasint>(plan.extents().outputs);
    libxsmm_blasint lda = words(plan.xPitch());
    libxsmm_blasint ldb = words(plan.gradientPitch());
    libxsmm_blasint ldc = words(plan.sumsPitch());
    const float one = 1;
    const int flags = LIBXSMM_GEMM_FLAG_TRANS_B;
    const int noPrefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    int64_t last = plan.filledUp(plan.grid.positionsInLastBlock()).known;
    for (int64_t positions : {plan.grid.positionsPerBlock, last})
      for (int64_t adds : {0, 1}) {
        auto k = static_cast<libxsmm_blasint>(positions);
        auto beta = static_cast<float>(adds);
        gemms_[{positions, adds}] =
            libxsmm_smmdispatch(m, n, k, &lda, &ldb, &ldc, &one, &beta, &flags, &noPrefetch);
      }
  }

  std::string_view provider() const override { return "xsmm"; }
  bool hasCode() const {
    return std::ranges::all_of(gemms_, [](const auto &entry) { return entry.second != nullptr; });
  }

  void sum(const std::byte *x, const std::byte *gradient, std::byte *sums, std::byte *,
           int64_t positions, int64_t adds) const override {
    gemms_.at({positions, adds})(reinterpret_cast<const float *>(x),
                                 reinterpret_cast<const float *>(gradient),
                                 reinterpret_cast<float *>(sums));
  }

private:
  std::map<std::pair<int64_t, int64_t>, libxsmm_smmfunction> gemms_;
};

const Declined noCode{"libxsmm has no code for this shape on this processor"};

// Ingot's own tile stands in for libxsmm's while the blocks are planned.
Offer offerGradient(const Layer &layer) {
  DirectGradientPlan plan(layer,
                          std::make_shared<VectorMultiplier>(layer.target, ElemKind::F32,
                                                             layer.target.vectorRegisters / 8));
  auto routine = std::make_shared<XsmmGradientRoutine>(plan);
  if (!routine->hasCode())
    return noCode;
  plan.routine = routine;
  return plan.lower(layer);
}

int64_t chooseChunkChannels(int64_t outputsPerGroup) {
  int64_t channels = largestDivisor(outputsPerGroup, mostChunkChannels);
  return channels >= 16 ? channels : outputsPerGroup;
}

Value lowerSparse(Layer layer) {
  const ConvProblem &problem = layer.problem;
  // spmdm wants the pixels side by side. Asking to overread has them staged, which drops those
  // that a stride skips.
  bool skipsPixels = problem.input != problem.output;
  Blocks blocks(problem, {.kind = ElemKind::F32, .isDense = true, .overreadBytes = skipsPixels},
                sparseBlockPixels);
  int64_t chunkChannels = largestDivisor(problem.outputsPerGroup, mostSparseChunkChannels);
  auto routine = std::make_shared<SparseXsmmRoutine>(layer, chunkChannels);
  layer.method = "sparse";
  Value noWeights = layer.b.constant(Tensor(Type(ElemKind::F32, {0})));
  return layer.run(blocks, LibraryCall{routine, chunkChannels, routine->scratchBytes()},
                   {noWeights});
}

} // namespace

Offer xsmmProvider(const Layer &layer) {
  const ConvProblem &problem = layer.problem;
  libxsmm_init();
  if (layer.isGradient())
    return offerGradient(layer);
  if (problem.isInteger() && libxsmm_get_target_archid() < LIBXSMM_X86_AVX512_CLX)
    return Declined{"libxsmm's int8 is exact only with AVX-512 VNNI"};
  if (sparseDensity(layer))
    return lowerSparse(layer);

  ElemKind kind = arithmeticKind(problem.kind);
  int64_t word = bytesPerWord / byteSize(kind);
  Blocks blocks(problem, {.kind = kind, .channelMultiple = word}, blockPixels);
  int64_t chunkChannels = chooseChunkChannels(problem.outputsPerGroup);
  auto routine = std::make_shared<XsmmRoutine>(problem, blocks, chunkChannels);
  if (!routine->hasCode())
    return noCode;

  Builder &b = layer.b;
  Value weights = layer.canonicalWeights();
  weights = b.cast(weights, arithmeticKind(weights.kind()));
  return layer.run(blocks, LibraryCall{routine, chunkChannels},
                   {packPanels(b, weights, problem.outputsPerGroup, chunkChannels, word)});
}

} // namespace ingot::cpu

#else

ingot::cpu::Offer ingot::cpu::xsmmProvider(const Layer &) {
  return Declined{"libxsmm exists only for x86-64"};
}

#endif
