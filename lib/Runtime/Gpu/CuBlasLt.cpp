#include "Runtime/Gpu/CuBlasLt.h"

#include "Runtime/Gpu/CuBlasLtApi.h"
#include "Runtime/Gpu/Workspace.h"
#include "Tensor/Kinds.h"

#include <algorithm>
#include <map>
#include <mutex>

namespace ingot::gpu::cublaslt {
namespace {

using Object = std::shared_ptr<void>;

const Functions &api() {
  static const Functions functions;
  return functions;
}

void check(int status, std::string_view call) {
  if (status != 0)
    fail(ErrorCode::Unsupported, "cuBLASLt: {} gave {}: {}", call, api().getStatusName(status),
         api().getStatusString(status));
}

template <typename Attribute, typename T>
void set(int (*setter)(void *, Attribute, const void *, size_t), std::string_view call,
         const Object &object, Attribute attribute, const T &value) {
  if (int status = setter(object.get(), attribute, static_cast<const void *>(&value), sizeof(T)))
    check(status, fmt::format("{} {}", call, static_cast<int>(attribute)));
}

void set(const Object &layout, LayoutAttribute attribute, const auto &value) {
  set(api().setInLayout, "cublasLtMatrixLayoutSetAttribute", layout, attribute, value);
}

void set(const Object &matmul, MatmulAttribute attribute, const auto &value) {
  set(api().setInMatmul, "cublasLtMatmulDescSetAttribute", matmul, attribute, value);
}

void set(const Object &preferences, Preference attribute, const auto &value) {
  set(api().setInPreferences, "cublasLtMatmulPreferenceSetAttribute", preferences, attribute,
      value);
}

/// Threads may share it. It is never destroyed, since the driver may be gone by then.
void *handleOf(unsigned device) {
  static std::mutex mutex;
  static auto &handles = *new std::map<unsigned, void *>;
  std::lock_guard lock(mutex);
  if (!handles.contains(device)) {
    void *handle = nullptr;
    check(api().create(&handle), "cublasLtCreate");
    handles[device] = handle;
  }
  return handles[device];
}

DataType dataTypeOf(ElemKind kind) {
  if (kind != ElemKind::F32 && !isHalf(kind))
    fail(ErrorCode::Unsupported, "cuBLASLt is not used for {}", kind);
  return kind == ElemKind::F32 ? DataType::F32
                               : (kind == ElemKind::F16 ? DataType::F16 : DataType::BF16);
}

Object describeMatrices(ElemKind kind, int64_t count, int64_t rows, int64_t columns) {
  void *created = nullptr;
  check(api().createLayout(&created, dataTypeOf(kind), rows, columns, rows),
        "cublasLtMatrixLayoutCreate");
  Object layout(created, api().destroyLayout);
  if (count > 1) {
    set(layout, LayoutAttribute::BatchCount, static_cast<int32_t>(count));
    set(layout, LayoutAttribute::BatchStride, rows * columns);
  }
  return layout;
}

/// Matrices are column-major, so a pixel's channels are a column, and result = weightsᵀ · x.
class Product {
public:
  Product(const LibraryCall &call, unsigned device) : call_(call), handle_(handleOf(device)) {
    int64_t count = call.weightsPerImage ? call.xShape[0] : 1;
    int64_t inputs = call.xShape.back();
    int64_t outputs = call.resultShape.back();
    int64_t pixels = product(call.resultShape) / outputs / count;
    weights_ = describeMatrices(call.kind, count, inputs, outputs);
    x_ = describeMatrices(call.kind, count, inputs, pixels);
    result_ = describeMatrices(call.resultKind, count, outputs, pixels);
  }

  std::vector<Suggestion> suggest() const {
    void *created = nullptr;
    check(api().createPreferences(&created), "cublasLtMatmulPreferenceCreate");
    Object preferences(created, api().destroyPreferences);
    set(preferences, Preference::MaxWorkspaceBytes, uint64_t{32} << 20);
    // The other ways to add up a split sum round its parts to the result's kind.
    set(preferences, Preference::Reductions, Reduction::InComputeType);
    for (Preference alignment : {Preference::AlignmentOfA, Preference::AlignmentOfB,
                                 Preference::AlignmentOfC, Preference::AlignmentOfD})
      set(preferences, alignment, uint32_t{bufferAlignment});

    // The heuristics look only at the alignment of the bias.
    Object matmul = describeMatmul(reinterpret_cast<void *>(intptr_t{bufferAlignment}));
    std::vector<Suggestion> suggestions(8);
    int count = 0;
    check(api().suggest(handle_, matmul.get(), weights_.get(), x_.get(), result_.get(),
                        result_.get(), preferences.get(), static_cast<int>(suggestions.size()),
                        suggestions.data(), &count),
          "cublasLtMatmulAlgoGetHeuristic");
    suggestions.resize(count);
    std::erase_if(suggestions, [](const Suggestion &each) { return each.status != 0; });
    return suggestions;
  }

  void run(const Suggestion &suggestion, const LibraryBuffers &buffers, void *workspace,
           void *stream) const {
    float one = 1;
    float residualScale = call_.residual ? 1 : 0;
    // It holds the bias's address, so each run has its own.
    Object matmul = describeMatmul(buffers.bias);
    check(api().multiply(handle_, matmul.get(), &one, buffers.weights, weights_.get(), buffers.x,
                         x_.get(), &residualScale,
                         call_.residual ? buffers.residual : buffers.result, result_.get(),
                         buffers.result, result_.get(), &suggestion.algorithm,
                         suggestion.workspaceBytes > 0 ? alignWorkspace(workspace) : nullptr,
                         suggestion.workspaceBytes, stream),
          "cublasLtMatmul");
  }

private:
  Object describeMatmul(const void *bias) const {
    bool usesTf32 = call_.kind == ElemKind::F32 && call_.allowsTf32;
    void *created = nullptr;
    check(api().createMatmul(&created, usesTf32 ? ComputeType::Tf32 : ComputeType::F32,
                             DataType::F32),
          "cublasLtMatmulDescCreate");
    Object matmul(created, api().destroyMatmul);
    set(matmul, MatmulAttribute::OperationOnA, Operation::Transpose);
    if (call_.bias) {
      set(matmul, MatmulAttribute::Epilogue, call_.relu ? Epilogue::BiasRelu : Epilogue::Bias);
      set(matmul, MatmulAttribute::Bias, bias);
    } else {
      set(matmul, MatmulAttribute::Epilogue, call_.relu ? Epilogue::Relu : Epilogue::None);
    }
    return matmul;
  }

  LibraryCall call_;
  void *handle_;
  Object weights_, x_, result_;
};

class Routine final : public LibraryRoutine {
public:
  Routine(std::shared_ptr<const Product> product, const Suggestion &suggestion)
      : product_(std::move(product)), suggestion_(suggestion) {}

  int64_t workspaceBytes() const override {
    return withRoomToAlign(static_cast<int64_t>(suggestion_.workspaceBytes));
  }

  void run(const LibraryBuffers &buffers, void *workspace, void *stream) const override {
    product_->run(suggestion_, buffers, workspace, stream);
  }

private:
  std::shared_ptr<const Product> product_;
  Suggestion suggestion_;
};

bool isMatmul(const LibraryCall &call) {
  auto allAre = [](int64_t wanted, std::span<const int64_t> numbers) {
    return std::ranges::count(numbers, wanted) == std::ssize(numbers);
  };
  return call.groups == 1 &&
         allAre(1, std::span(call.weightsShape).subspan(1, call.strides.size())) &&
         allAre(1, call.strides) && allAre(0, call.padsBefore) && allAre(0, call.padsAfter);
}

} // namespace

std::vector<std::shared_ptr<const LibraryRoutine>> proposeRoutines(const LibraryCall &call,
                                                                   unsigned device) {
  if (!isMatmul(call))
    fail(ErrorCode::Unsupported, "cuBLASLt takes only matmuls and pointwise convolutions");
  auto product = std::make_shared<const Product>(call, device);
  std::vector<std::shared_ptr<const LibraryRoutine>> routines;
  for (const Suggestion &suggestion : product->suggest())
    routines.push_back(std::make_shared<Routine>(product, suggestion));
  if (routines.empty())
    fail(ErrorCode::Unsupported, "cuBLASLt's heuristics name no algorithm");
  return routines;
}

} // namespace ingot::gpu::cublaslt
