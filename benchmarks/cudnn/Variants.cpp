#include "cudnn/Variants.h"

#include "GPU/Nvrtc.h"
#include "Support/Arithmetic.h"

#include <cudnn.h>
#include <glog/logging.h>

#include <algorithm>

namespace ingot::baseline {
namespace {

using namespace gpu::cudnn;

const void *&at(Pointers &pointers, Operand operand) {
  return pointers[static_cast<size_t>(operand)];
}

/// Gathers the variants of several forms, of which cuDNN need not support all.
class Forms {
public:
  void attempt(const std::string &form, FunctionRef<std::vector<Variant>()> propose) {
    try {
      for (Variant &variant : propose()) {
        variant.form = form + variant.form;
        variants_.push_back(std::move(variant));
      }
    } catch (const Error &error) {
      VLOG(1) << form << ": " << error.what();
      failures_ += fmt::format("; {}: {}", form, error.what());
    }
  }

  std::vector<Variant> finish() {
    if (variants_.empty())
      fail(ErrorCode::Unsupported, "no form is supported{}", failures_);
    return std::move(variants_);
  }

private:
  std::vector<Variant> variants_;
  std::string failures_;
};

/// One for each thread, so that threads can compile kernels at once.
std::shared_ptr<Handle> makeHandle() {
  check(cudaSetDevice(0), "cudaSetDevice");
  return std::make_shared<Handle>();
}

/// Every engine that the heuristics name, whatever its numerical notes.
std::vector<Variant> planAll(const std::shared_ptr<Handle> &handle, const Graph &graph) {
  std::vector<Variant> variants;
  for (const Plan &plan : makePlans(handle, graph, {.count = 64, .workspaceBytes = 1 << 30}))
    variants.push_back({.workspaceBytes = plan.workspaceBytes(),
                        .run = [plan](Pointers pointers, void *workspace, cudaStream_t stream) {
                          // Some forms have a residual that is scaled by zero.
                          if (!at(pointers, Operand::Residual))
                            at(pointers, Operand::Residual) = at(pointers, Operand::Result);
                          plan.run(pointers, workspace, stream);
                        }});
  return variants;
}

gpu::LibraryCall callFor(const Convolution &layer) {
  return {.kind = layer.kind,
          .resultKind = layer.resultKind,
          .xShape = layer.xShape(),
          .weightsShape = {layer.outputs, layer.window, layer.window, layer.channels},
          .resultShape = layer.resultShape(layer.outputs),
          .strides = Shape(2, layer.stride),
          .padsBefore = Shape(2, layer.padding),
          .padsAfter = Shape(2, layer.padding),
          .dilations = Shape(2, 1)};
}

Graph describePool(const Pool &pool) {
  auto attribute = [](cudnnBackendAttributeName_t name) { return static_cast<Attribute>(name); };
  Descriptor resample(static_cast<DescriptorType>(CUDNN_BACKEND_RESAMPLE_DESCRIPTOR), "a pool");
  resample
      .set(attribute(CUDNN_ATTR_RESAMPLE_MODE),
           static_cast<AttributeType>(CUDNN_TYPE_RESAMPLE_MODE),
           pool.isAverage ? CUDNN_RESAMPLE_AVGPOOL : CUDNN_RESAMPLE_MAXPOOL)
      .set(attribute(CUDNN_ATTR_RESAMPLE_PADDING_MODE),
           static_cast<AttributeType>(CUDNN_TYPE_PADDING_MODE),
           pool.isAverage ? CUDNN_ZERO_PAD : CUDNN_NEG_INF_PAD)
      .set(attribute(CUDNN_ATTR_RESAMPLE_COMP_TYPE), AttributeType::DataType, DataType::Float)
      .set(attribute(CUDNN_ATTR_RESAMPLE_SPATIAL_DIMS), AttributeType::Int64, int64_t{2})
      .set(attribute(CUDNN_ATTR_RESAMPLE_WINDOW_DIMS), Shape(2, pool.window))
      .set(attribute(CUDNN_ATTR_RESAMPLE_STRIDES), Shape(2, pool.stride))
      .set(attribute(CUDNN_ATTR_RESAMPLE_PRE_PADDINGS), Shape(2, pool.padding))
      .set(attribute(CUDNN_ATTR_RESAMPLE_POST_PADDINGS), Shape(2, pool.padding))
      .finalize();
  Graph graph;
  graph.addNode(
      Descriptor(static_cast<DescriptorType>(CUDNN_BACKEND_OPERATION_RESAMPLE_FWD_DESCRIPTOR),
                 "a pool's node")
          .set(attribute(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_XDESC),
               graph.addOperand(Operand::X, pool.kind, pool.xShape()))
          .set(attribute(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_YDESC),
               graph.addOperand(Operand::Result, pool.kind, pool.resultShape(pool.channels)))
          .set(attribute(CUDNN_ATTR_OPERATION_RESAMPLE_FWD_DESC), resample)
          .finalize());
  return graph;
}

void checkCudnn(cudnnStatus_t status, std::string_view call) {
  if (status == CUDNN_STATUS_SUCCESS)
    return;
  std::array<char, 1024> cause{};
  cudnnGetLastErrorString(cause.data(), cause.size() - 1);
  fail(ErrorCode::Unsupported, "cuDNN: {} gave {}: {}", call, cudnnGetErrorString(status),
       cause.data());
}

std::shared_ptr<cudnnTensorStruct> describeLegacyTensor(ElemKind kind, const Shape &shape) {
  cudnnTensorDescriptor_t created = nullptr;
  checkCudnn(cudnnCreateTensorDescriptor(&created), "cudnnCreateTensorDescriptor");
  std::shared_ptr<cudnnTensorStruct> tensor(created, cudnnDestroyTensorDescriptor);
  checkCudnn(cudnnSetTensor4dDescriptor(created, CUDNN_TENSOR_NHWC,
                                        static_cast<cudnnDataType_t>(dataTypeOf(kind)), shape[0],
                                        shape[3], shape[1], shape[2]),
             "cudnnSetTensor4dDescriptor");
  return tensor;
}

Variant poolByLegacyApi(const std::shared_ptr<Handle> &handle, const Pool &pool) {
  cudnnPoolingDescriptor_t created = nullptr;
  checkCudnn(cudnnCreatePoolingDescriptor(&created), "cudnnCreatePoolingDescriptor");
  std::shared_ptr<cudnnPoolingStruct> pooling(created, cudnnDestroyPoolingDescriptor);
  checkCudnn(cudnnSetPooling2dDescriptor(
                 created,
                 pool.isAverage ? CUDNN_POOLING_AVERAGE_COUNT_INCLUDE_PADDING : CUDNN_POOLING_MAX,
                 CUDNN_NOT_PROPAGATE_NAN, pool.window, pool.window, pool.padding, pool.padding,
                 pool.stride, pool.stride),
             "cudnnSetPooling2dDescriptor");
  auto x = describeLegacyTensor(pool.kind, pool.xShape());
  auto result = describeLegacyTensor(pool.kind, pool.resultShape(pool.channels));
  return {.run = [=](Pointers pointers, void *, cudaStream_t stream) {
    handle->use([&](void *raw) {
      float one = 1, zero = 0;
      checkCudnn(cudnnSetStream(static_cast<cudnnHandle_t>(raw), stream), "cudnnSetStream");
      checkCudnn(cudnnPoolingForward(static_cast<cudnnHandle_t>(raw), pooling.get(), &one, x.get(),
                                     at(pointers, Operand::X), &zero, result.get(),
                                     const_cast<void *>(at(pointers, Operand::Result))),
                 "cudnnPoolingForward");
    });
  }};
}

/// The only kernel that is not cuDNN's: in one pass it converts, transposes and pads the input.
constexpr std::string_view inputKernel = R"(
struct alignas(CHANNELS == 3 ? sizeof(Element) : sizeof(Element) * CHANNELS) Pixel {
  Element channels[CHANNELS];
};

__device__ void convert(float value, unsigned short &half) {
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(value));
}
__device__ void convert(float value, signed char &byte) {
  byte = max(-127, min(127, __float2int_rn(value)));
}

extern "C" __global__ void convertInput(const float *input, Pixel *result, float scale) {
  int position = blockIdx.x * blockDim.x + threadIdx.x;
  long long image = blockIdx.y;
  if (position >= AREA)
    return;
  Pixel pixel = {};
  for (int channel = 0; channel < 3; ++channel)
    convert(scale * input[(image * 3 + channel) * AREA + position], pixel.channels[channel]);
  result[image * AREA + position] = pixel;
}
)";

cudaKernel_t compileInputKernel(const Geometry &stem) {
  std::string source =
      fmt::format("using Element = {};\nconstexpr int CHANNELS = {}, AREA = {};\n{}",
                  stem.kind == ElemKind::I8 ? "signed char" : "unsigned short", stem.channels,
                  stem.side * stem.side, inputKernel);
  gpu::Cubin cubin = gpu::compileCuda({"convertInput", source},
                                      10 * deviceProperties().major + deviceProperties().minor);
  cudaLibrary_t library = nullptr;
  check(cudaLibraryLoadData(&library, cubin.image.data(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        "cudaLibraryLoadData");
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryGetKernel(&kernel, library, "convertInput"), "cudaLibraryGetKernel");
  return kernel;
}

/// The converted input lies at the start of the workspace.
std::vector<Variant> afterInputKernel(const Convolution &stem, float inputScale) {
  std::vector<Variant> variants = variantsOf(stem);
  cudaKernel_t kernel = compileInputKernel(stem);
  int64_t convertedBytes = Type(stem.kind, stem.xShape()).bytes();
  dim3 threads(256);
  dim3 blocks(ceilDiv(stem.side * stem.side, threads.x), stem.images);
  for (Variant &variant : variants) {
    variant.workspaceBytes += convertedBytes;
    variant.run = [=, convolve = variant.run](Pointers pointers, void *workspace,
                                              cudaStream_t stream) {
      float scale = inputScale;
      std::array<void *, 3> arguments = {static_cast<void *>(&at(pointers, Operand::X)),
                                         static_cast<void *>(&workspace), &scale};
      check(cudaLaunchKernel(kernel, blocks, threads, arguments.data(), 0, stream),
            "cudaLaunchKernel");
      at(pointers, Operand::X) = workspace;
      convolve(pointers, static_cast<std::byte *>(workspace) + convertedBytes, stream);
    };
  }
  return variants;
}

} // namespace

std::vector<Variant> variantsOf(const Convolution &convolution) {
  std::shared_ptr<Handle> handle = makeHandle();
  Forms forms;
  auto attempt = [&](const std::string &form, std::vector<Step> epilogue, bool addsResidual) {
    if (addsResidual)
      epilogue.push_back({Pointwise::Add, Operand::Residual});
    epilogue.push_back({Pointwise::Add, Operand::Bias});
    if (convolution.hasRelu)
      epilogue.push_back({Pointwise::Relu});
    forms.attempt(
        form, [&] { return planAll(handle, describeConvolution(callFor(convolution), epilogue)); });
  };
  if (convolution.kind == ElemKind::I8) {
    // The precompiled engines take a scale only as part of the residual's addition.
    float residualScale = convolution.hasResidual ? 1 : 0;
    attempt("one scale", {{Pointwise::Add, Operand::Residual, convolution.scale, residualScale}},
            false);
    attempt("scales per channel", {{Pointwise::Mul, Operand::Scales}}, convolution.hasResidual);
  } else {
    attempt("fused", {}, convolution.hasResidual);
  }
  return forms.finish();
}

std::vector<Variant> variantsOf(const Pool &pool) {
  std::shared_ptr<Handle> handle = makeHandle();
  Forms forms;
  forms.attempt("graph API", [&] { return planAll(handle, describePool(pool)); });
  forms.attempt("legacy API", [&] { return std::vector{poolByLegacyApi(handle, pool)}; });
  return forms.finish();
}

std::vector<Variant> stemVariantsOf(const Convolution &stem, float inputScale) {
  Forms forms;
  Convolution padded = stem;
  for (int64_t channels : stem.kind == ElemKind::I8 ? Shape{4, 8, widestStem} : Shape{3, 4, 8}) {
    padded.channels = channels;
    forms.attempt(fmt::format("{} channels, ", channels),
                  [&] { return afterInputKernel(padded, inputScale); });
  }
  return forms.finish();
}

Choice chooseFastest(std::span<const Variant> variants, const Pointers &pointers, int repeats) {
  DeviceMemory workspace = allocateZeros(
      std::ranges::max_element(variants, {}, &Variant::workspaceBytes)->workspaceBytes);
  Stream stream;
  Choice best{.milliseconds = std::numeric_limits<double>::infinity()};
  std::string failure;
  for (const Variant &variant : variants) {
    try {
      variant.run(pointers, workspace.get(), stream.get()); // This loads its kernels.
      CudaGraph graph = stream.capture([&](cudaStream_t capturing) {
        for (int count = 0; count < repeats; ++count)
          variant.run(pointers, workspace.get(), capturing);
      });
      double milliseconds = stream.time(graph) / repeats;
      for (int retry = 0; retry < 3 && milliseconds < 2 * best.milliseconds + 0.05; ++retry)
        milliseconds = std::min(milliseconds, stream.time(graph) / repeats);
      VLOG(1) << variant.form << ": " << milliseconds << " ms";
      ++best.contenders;
      if (milliseconds < best.milliseconds)
        best = {variant, milliseconds, best.contenders};
    } catch (const Error &error) {
      failure = fmt::format("{}: {}", variant.form, error.what());
      VLOG(1) << failure;
      stream.wait(); // Throws if the GPU is beyond use.
    }
  }
  if (best.contenders == 0)
    fail(ErrorCode::DeviceFailed, "no variant runs; {}", failure);
  return best;
}

} // namespace ingot::baseline
