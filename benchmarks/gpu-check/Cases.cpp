#include "Cases.h"

#include "Ops/Arrays.h"
#include "Ops/Conv.h"
#include "Ops/Fft.h"
#include "Tensor/Elements.h"
#include "Tensor/RandomTensor.h"

namespace ingot {
namespace {

using enum ElemKind;
using Cases = std::vector<KernelCase>;

/// A few roundings in this kind.
double toleranceFor(ElemKind kind) { return kind == BF16 ? 2e-2 : kind == F16 ? 2e-3 : 1e-5; }

Value seededConstant(Builder &b, const Type &type) {
  Random random(type.size());
  return b.constant(randomTensor(random, type));
}

void output(Builder &b, const Values &values) {
  for (size_t index = 0; index < values.size(); ++index)
    b.output(fmt::format("y{}", index), values[index]);
}

/// The same graph in each of the kinds.
void addCases(Cases &cases, std::string_view name, std::initializer_list<ElemKind> kinds,
              void (*build)(Builder &, ElemKind)) {
  for (ElemKind kind : kinds)
    cases.push_back({fmt::format("{} {}", name, kind), [=](Builder &b) { build(b, kind); },
                     toleranceFor(kind)});
}

Cases elementwiseCases() {
  Cases cases;
  addCases(cases, "arithmetic", {F32, F16, BF16, F64, I8, U8, I16, U16, I32, U32, I64, U64},
           [](Builder &b, ElemKind kind) {
             Value x = b.input("x", {kind, {37, 129}});
             Value y = b.input("y", {kind, {129}});
             output(b, {maximum(x * y, -x) + abs(y), select(less(x, y), x / y, minimum(x, y) - x),
                        equal(x, y)});
           });
  addCases(cases, "functions", {F32, F16, BF16, F64}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {4099}}) * 4;
    output(b, {sqrt(abs(x)) + exp(x), log(abs(x) + 1) + sin(x) * cos(x), atan(x) + tanh(x) + erf(x),
               round(x) + floor(x)});
  });
  addCases(cases, "bits", {U8, I32, I64}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {1001}});
    Value y = b.input("y", {kind, {1001}});
    output(b,
           {(apply(Opcode::ShiftLeft, {x, y & 7}) | y) ^ apply(Opcode::ShiftRight, {x, y & 127})});
  });
  addCases(cases, "casts", {F32, F16}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {1024}}) * 256;
    output(b, {cast(x, U8), cast(x, I8), cast(x, I64), cast(x, Bool), cast(cast(x, I32), BF16)});
  });
  return cases;
}

Cases movementCases() {
  Cases cases;
  addCases(cases, "transpose", {F32, F16, U8}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {3, 70, 9, 45}});
    output(b, {channelsLast(x), transpose(x, {2, 0, 1, 3})});
  });
  addCases(cases, "pad and slice", {F32, I8}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {5, 33, 20}});
    output(b, {b.pad(flip(slice(x, 1, 2, 10, 3), 2), {0, 1, 2}, {1, 0, 3}, 5)});
  });
  addCases(cases, "concat", {F16, I32}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {6, 17, 12}});
    output(b, {concat({x, -x, slice(x, 1, 0, 5)}, 1)});
  });
  return cases;
}

Cases reductionCases() {
  Cases cases;
  addCases(cases, "reduce", {F32, F16, I32}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {7, 300, 130}});
    output(b, {sum(x, {2}), b.reduceMax(x, {1}), b.reduceMin(x, {0, 1, 2})});
  });
  addCases(cases, "softmax", {F32, F16}, [](Builder &b, ElemKind kind) {
    output(b, {b.softmax(b.input("x", {kind, {9, 1000}}) * 4)});
  });
  addCases(cases, "max pool", {F32, F16, U8}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {2, 23, 21, 64}});
    output(b, {b.maxPool(x, {3, 3}, {.strides = {2, 2}, .padsBefore = {1, 1}})});
  });
  addCases(cases, "average pool", {F32, BF16}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {2, 7, 7, 200}});
    output(b, {sumPool(x, {2, 2}, {}), b.mean(x, {1, 2})});
  });
  return cases;
}

Cases indexingCases() {
  Cases cases;
  addCases(cases, "gather", {F32, U8}, [](Builder &b, ElemKind kind) {
    Value indices = b.input("indices", {I32, {40}}) & 63;
    output(b, {gather(b.input("x", {kind, {3, 64, 19}}), indices - 32, 1)});
  });
  addCases(cases, "scatter", {F32, I32}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {16, 70}});
    Value rows = b.input("rows", {I32, {40}}) & 15;
    Value updates = b.input("updates", {kind, {40, 70}});
    output(b, {scatterRows(x, rows, updates), scatterRows(x, rows, updates, Opcode::Add)});
  });
  addCases(cases, "scan", {F32, I64}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {4, 300, 5}});
    output(b, {accumulate(Opcode::Add, x, 1), accumulate(Opcode::Mul, x, 2)});
  });
  addCases(cases, "sort", {F32, I8}, [](Builder &b, ElemKind kind) {
    Value x = b.input("x", {kind, {5, 700}});
    output(b, {argSort(x, 1, false), argSort(x, 0, true)});
  });
  return cases;
}

Cases fftCases() {
  constexpr double tolerance = 1e-6;
  Cases cases;
  // Along both axes, so that a kernel finds its lines next to each other, and its positions.
  for (int64_t length : {7, 62, 128, 240, 256, 257, 512, 4096, 9000})
    cases.push_back({fmt::format("length {}", length),
                     [=](Builder &b) {
                       Value x = b.input("x", {F32, {37, length, 2}});
                       Value y = b.input("y", {F32, {length, 37, 2}});
                       output(b,
                              {b.graph().apply(Fft(1), {x}), b.graph().apply(Fft(0, true), {y})});
                     },
                     tolerance});
  cases.push_back({"packed",
                   [](Builder &b) {
                     Fft fft(1);
                     fft.operandCuts = {0, 32, 64, 96};
                     fft.resultCuts = {0, 20, 39, 58, 77, 96};
                     output(b, {b.graph().apply(fft, {b.input("x", {F32, {5, 96, 21, 2}})})});
                   },
                   tolerance});
  cases.push_back({"real",
                   [](Builder &b) {
                     Value z = b.realFft(b.input("x", {F32, {30, 45, 64}}), {0, 1, 2});
                     output(b, {b.real(z), b.inverseRealFft(z, {0, 1, 2}, 64)});
                   },
                   tolerance});
  return cases;
}

struct Product {
  std::string name;
  /// A matmul has two weight axes, or as many as `x` if each matrix has its own.
  Shape x, weights;
  std::optional<Conv> conv;
};

Conv squareConv(int64_t stride, int64_t padding, int64_t groups = 1, int64_t dilation = 1) {
  return Conv({Shape(2, stride), Shape(2, padding), Shape(2, padding), Shape(2, dilation)}, groups);
}

/// With a bias, a residual and a ReLU. U8 is multiplied by I8 into I32.
void buildProduct(Builder &b, const Product &product, ElemKind kind) {
  Value x = b.input("x", {kind, product.x});
  Type weightsType(kind == U8 ? I8 : kind, product.weights);
  Value weights = product.conv || product.weights.size() == 2 ? seededConstant(b, weightsType)
                                                              : b.input("weights", weightsType);
  Value y = product.conv ? b.graph().apply(*product.conv, {x, weights}) : b.matmul(x, weights);
  y = y + seededConstant(b, {y.kind(), {y.shape().back()}});
  b.output("y", b.name("y", b.relu(y + b.input("residual", y.type()))));
}

Cases productCases(const std::vector<Product> &products, std::initializer_list<ElemKind> kinds) {
  Cases cases;
  for (const Product &product : products)
    for (ElemKind kind : kinds) {
      cases.push_back({fmt::format("{} {}", product.name, kind),
                       [=](Builder &b) { buildProduct(b, product, kind); }, toleranceFor(kind)});
      if (kind == U8 && product.conv)
        cases.push_back({product.name + " quantized",
                         [=](Builder &b) { buildProduct(b, product, F32); }, 1e-2, true});
    }
  return cases;
}

} // namespace

std::vector<KernelFamily> kernelFamilies() {
  std::vector<Product> convolutions = {
      {"conv 1x1", {4, 28, 28, 128}, {256, 1, 1, 128}, squareConv(1, 0)},
      {"conv 3x3", {2, 19, 17, 64}, {80, 3, 3, 64}, squareConv(1, 1)},
      {"conv deep", {1, 7, 7, 512}, {128, 3, 3, 512}, squareConv(1, 1)},
      {"conv dilated", {2, 21, 21, 32}, {48, 3, 3, 32}, squareConv(2, 2, 1, 2)},
      {"conv stem", {2, 46, 46, 3}, {64, 7, 7, 3}, squareConv(2, 3)}};
  std::vector<Product> grouped = {
      {"conv grouped", {2, 14, 14, 128}, {128, 3, 3, 4}, squareConv(1, 1, 32)},
      {"conv depthwise", {2, 15, 15, 96}, {96, 3, 3, 1}, squareConv(2, 1, 96)}};
  std::vector<Product> matmuls = {{"matmul", {150, 320}, {320, 200}},
                                  {"matmul batched", {6, 70, 64}, {6, 64, 48}}};
  std::vector<Product> dense = convolutions;
  dense.insert(dense.end(), matmuls.begin(), matmuls.end());

  auto plain = [](const char *name, const std::vector<Product> &products) {
    return KernelFamily{name,
                        productCases(products, {F32, F16, BF16, U8}),
                        {.kernels = GpuKernels::Plain},
                        "generated"};
  };
  auto tensorCores = [&](const char *name, ElemKind kind) {
    KernelFamily family{name,
                        productCases(dense, {kind}),
                        {.kernels = GpuKernels::Generated, .allowsTf32 = kind == F32},
                        "generated",
                        true};
    if (kind == F32) // TF32 has the fraction of f16.
      for (KernelCase &kernelCase : family.cases)
        kernelCase.tolerance = toleranceFor(F16);
    return family;
  };
  return {{"elementwise", elementwiseCases()},
          {"movement", movementCases()},
          {"reductions", reductionCases()},
          {"indexing", indexingCases()},
          {"fft", fftCases()},
          plain("plain-conv", convolutions),
          plain("plain-grouped", grouped),
          plain("plain-matmul", matmuls),
          {"grouped", productCases(grouped, {F16, BF16, U8}), {.kernels = GpuKernels::Generated}},
          tensorCores("tensor-fp16", F16),
          tensorCores("tensor-bf16", BF16),
          tensorCores("tensor-tf32", F32),
          tensorCores("tensor-int8", U8),
          {"cudnn",
           productCases(convolutions, {F32, F16, BF16}),
           {.kernels = GpuKernels::CuDnn},
           "cudnn"},
          {"cublaslt",
           productCases(matmuls, {F32, F16, BF16}),
           {.kernels = GpuKernels::CuBlasLt},
           "cublaslt"}};
}

} // namespace ingot
