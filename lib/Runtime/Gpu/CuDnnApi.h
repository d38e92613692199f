// The part of cudnn_graph.h that Ingot uses, so that it builds without the toolkit.
#pragma once

#include "Runtime/Gpu/VendorLibrary.h"

#include <cstddef>
#include <cstdint>

namespace ingot::gpu::cudnn {

enum class DataType { Float = 0, Half = 2, Int8 = 3, Int32 = 4, BFloat16 = 9 };

enum class ConvolutionMode { CrossCorrelation = 1 };

enum class NanPropagation { Propagate = 1 };

enum class Pointwise { Add = 0, Mul = 1, Relu = 100 };

enum class Heuristic { Fallback = 2, A = 3 };

enum class NumericalNote {
  TensorCore = 0,
  DownConvertInputs = 1,
  ReducedPrecisionReduction = 2,
  Nondeterministic = 4
};

enum class DescriptorType {
  Pointwise = 0,
  Convolution = 1,
  Engine = 2,
  EngineConfig = 3,
  Heuristics = 4,
  Plan = 5,
  ConvolutionNode = 10,
  PointwiseNode = 13,
  Graph = 15,
  VariantPack = 16,
  Tensor = 17,
};

enum class AttributeType {
  Handle = 0,
  DataType = 1,
  Boolean = 2,
  Int64 = 3,
  Float = 4,
  Pointer = 6,
  ConvolutionMode = 7,
  Heuristic = 8,
  NanPropagation = 10,
  NumericalNote = 11,
  Pointwise = 14,
  Descriptor = 15,
};

enum class Attribute {
  PointwiseMode = 0,
  PointwisePrecision = 1,
  PointwiseNanPropagation = 2,
  ConvolutionSumType = 100,
  ConvolutionMode = 101,
  ConvolutionDilations = 102,
  ConvolutionStrides = 103,
  ConvolutionPadsAfter = 104,
  ConvolutionPadsBefore = 105,
  ConvolutionAxes = 106,
  HeuristicsMode = 200,
  HeuristicsGraph = 201,
  HeuristicsResults = 202,
  ConfigEngine = 300,
  PlanHandle = 400,
  PlanConfig = 401,
  PlanWorkspaceBytes = 402,
  ConvolutionNodeAlpha = 700,
  ConvolutionNodeBeta = 701,
  ConvolutionNodeOperator = 702,
  ConvolutionNodeWeights = 703,
  ConvolutionNodeX = 704,
  ConvolutionNodeResult = 705,
  PointwiseNodeOperator = 750,
  PointwiseNodeX = 751,
  PointwiseNodeOperand = 752,
  PointwiseNodeResult = 753,
  PointwiseNodeXScale = 754,
  PointwiseNodeOperandScale = 755,
  GraphHandle = 800,
  GraphNodes = 801,
  TensorAlignment = 900,
  TensorDataType = 901,
  TensorDimensions = 902,
  TensorStrides = 903,
  TensorId = 906,
  TensorIsVirtual = 907,
  PackIds = 1000,
  PackPointers = 1001,
  PackWorkspace = 1003,
  EngineNumericalNotes = 1303,
};

/// A status of 0 means success.
struct Functions {
  VendorLibrary library{"cuDNN", {"libcudnn.so.9"}};

  const char *(*getErrorString)(int status) = library.find("cudnnGetErrorString");
  void (*getLastErrorString)(char *text, size_t size) = library.find("cudnnGetLastErrorString");
  int (*create)(void **handle) = library.find("cudnnCreate");
  int (*destroy)(void *handle) = library.find("cudnnDestroy");
  int (*setStream)(void *handle, void *stream) = library.find("cudnnSetStream");
  int (*createDescriptor)(DescriptorType, void **) = library.find("cudnnBackendCreateDescriptor");
  int (*destroyDescriptor)(void *) = library.find("cudnnBackendDestroyDescriptor");
  int (*finalize)(void *) = library.find("cudnnBackendFinalize");
  int (*setAttribute)(void *, Attribute, AttributeType, int64_t count,
                      const void *elements) = library.find("cudnnBackendSetAttribute");
  int (*getAttribute)(void *, Attribute, AttributeType, int64_t capacity, int64_t *count,
                      void *elements) = library.find("cudnnBackendGetAttribute");
  int (*execute)(void *handle, void *plan, void *pack) = library.find("cudnnBackendExecute");
};

} // namespace ingot::gpu::cudnn
