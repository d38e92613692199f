#include "GPU/Conv/Libraries.h"
#include "Tensor/RandomTensor.h"
#include "ingot/Builder.h"

#include <gmock/gmock.h>

namespace ingot::gpu {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using enum LibraryCall::Library;

class Libraries : public testing::Test {
protected:
  Value constant(const Shape &shape) { return b.constant(randomTensor(random, {kind, shape})); }
  Value input(const Shape &shape) { return b.input(fmt::format("x{}", ++inputs), {kind, shape}); }

  /// The same node as a GpuConv.
  Value onGpu(Value product) {
    const Node &node = product.node();
    return function.graph().apply(GpuConv(node, ConvProblem::of(node)), node.operands);
  }
  /// Its result is [2, 4, 4, 16].
  Value conv(int64_t size = 3) {
    Window window{.padsBefore = Shape(2, size / 2)};
    return onGpu(b.conv(input({2, 4, 4, 8}), constant({16, size, size, 8}), window));
  }

  std::variant<Candidate, Declined> propose(Value result, LibraryCall::Library library) {
    Graph &graph = function.graph();
    graph.clearOutputs();
    b.output("y", result);
    graph.removeDeadNodes();
    group = *std::ranges::find_if(groups = fuse(graph), &Group::anchor);
    Types arguments = typesOf(group.operands);
    arguments.push_back(group.root().result().type());
    return proposeLibrary({target, group, arguments}, library, allowsTf32);
  }
  Candidate candidateFor(Value result, LibraryCall::Library library = CuDnn) {
    return std::get<Candidate>(propose(result, library));
  }
  std::string reasonAgainst(Value result, LibraryCall::Library library) {
    return std::get<Declined>(propose(result, library)).reason;
  }

  void expectOwnEpilogue(Value result) {
    Candidate candidate = candidateFor(result);
    const LibraryCall &call = *candidate.library;
    EXPECT_FALSE(call.bias || call.residual || call.relu);
    EXPECT_EQ(call.result, scratchArgument);
    EXPECT_EQ(candidate.scratchBytes, 2 * 4 * 4 * 16 * byteSize(kind));
    ASSERT_EQ(candidate.launches.size(), 1);
    EXPECT_THAT(candidate.launches[0].arguments, Contains(scratchArgument));
    EXPECT_THAT(candidate.launches[0].arguments, Contains(group.operands.size()));
  }

  Target target{Api::Cuda, 90, 132};
  ElemKind kind = ElemKind::F16;
  bool allowsTf32 = false;
  Random random{1};
  int inputs = 0;
  Function function{"f"};
  Builder b{function};
  std::vector<Group> groups;
  Group group;
};

TEST_F(Libraries, BiasResidualAndReluJoinTheCallInAnyOrder) {
  for (bool biasFirst : {true, false}) {
    Value bias = constant({16});
    Value residual = input({2, 4, 4, 16});
    Candidate candidate =
        candidateFor(b.relu(biasFirst ? residual + (conv() + bias) : bias + (conv() + residual)));
    EXPECT_EQ(candidate.library->bias, group.argumentFor(bias));
    EXPECT_EQ(candidate.library->residual, group.argumentFor(residual));
    EXPECT_TRUE(candidate.library->relu);
    EXPECT_EQ(candidate.library->result, group.operands.size());
    EXPECT_TRUE(candidate.launches.empty());
    EXPECT_EQ(candidate.scratchBytes, 0);
  }
}

TEST_F(Libraries, TheCallHasTheConvolutionsGeometry) {
  Window window{{2, 1}, {1, 0}, {0, 2}, {1, 2}};
  LibraryCall call =
      *candidateFor(onGpu(b.conv(input({2, 8, 9, 8}), constant({6, 3, 2, 4}), window, 2))).library;
  EXPECT_THAT(call.xShape, ElementsAre(2, 8, 9, 8));
  EXPECT_THAT(call.weightsShape, ElementsAre(6, 3, 2, 4));
  EXPECT_THAT(call.resultShape, ElementsAre(2, 4, 9, 6));
  EXPECT_THAT(call.strides, ElementsAre(2, 1));
  EXPECT_THAT(call.padsBefore, ElementsAre(1, 0));
  EXPECT_THAT(call.padsAfter, ElementsAre(0, 2));
  EXPECT_THAT(call.dilations, ElementsAre(1, 2));
  EXPECT_EQ(call.groups, 2);
  EXPECT_EQ(call.result, 2);
}

TEST_F(Libraries, APointwiseConvolutionIsImagesToCuDnnAndRowsToCuBlasLt) {
  EXPECT_THAT(candidateFor(conv(1), CuDnn).library->xShape, ElementsAre(2, 4, 4, 8));
  EXPECT_THAT(candidateFor(conv(1), CuBlasLt).library->xShape, ElementsAre(1, 32, 8));
}

TEST_F(Libraries, OtherEpiloguesRunAsAKernel) {
  expectOwnEpilogue((conv() + constant({16})) * constant({16}));
  expectOwnEpilogue(b.relu(conv() + constant({16})) + input({2, 4, 4, 16}));
  expectOwnEpilogue(b.max(conv() + constant({16}), b.scalar(kind, 1)));
  expectOwnEpilogue(conv() + constant({16}) + constant({16}));
  expectOwnEpilogue(conv() + constant({4, 1}));
  expectOwnEpilogue(conv() + constant({16}) + input({1, 4, 4, 16}));
  expectOwnEpilogue(conv() + constant({16}) + b.transpose(input({2, 4, 4, 16}), {0, 2, 1, 3}));
  expectOwnEpilogue(b.cast(conv() + constant({16}), ElemKind::U8));
  Value sums = conv();
  expectOwnEpilogue(sums + sums + constant({16}));
}

TEST_F(Libraries, OnlyCuBlasLtFusesWithoutABias) {
  expectOwnEpilogue(b.relu(conv(1)));
  EXPECT_TRUE(candidateFor(b.relu(conv(1)), CuBlasLt).library->relu);
}

TEST_F(Libraries, OnlyCuBlasLtTakesWeightsForEachImage) {
  auto batched = [&] { return onGpu(b.matmul(input({3, 5, 8}), input({3, 8, 7}))); };
  LibraryCall call = *candidateFor(batched(), CuBlasLt).library;
  EXPECT_TRUE(call.weightsPerImage);
  EXPECT_THAT(call.resultShape, ElementsAre(3, 5, 7));
  EXPECT_THAT(reasonAgainst(batched(), CuDnn), HasSubstr("one set of weights"));
}

TEST_F(Libraries, Tf32WidensTheTolerance) {
  kind = ElemKind::F32;
  double exact = *candidateFor(conv()).tolerance;
  allowsTf32 = true;
  Candidate candidate = candidateFor(conv());
  EXPECT_TRUE(candidate.library->allowsTf32);
  EXPECT_LT(exact, 0x1p-12);
  EXPECT_GT(*candidate.tolerance, 0x1p-10);
}

TEST_F(Libraries, DecliningGivesTheReason) {
  EXPECT_THAT(reasonAgainst(conv(), CuBlasLt), HasSubstr("pointwise"));
  Value x = b.input("bytes", {ElemKind::U8, {1, 4, 4, 8}});
  Value weights = b.constant(randomTensor(random, {ElemKind::I8, {16, 1, 1, 8}}));
  EXPECT_THAT(reasonAgainst(onGpu(b.conv(x, weights)), CuDnn), HasSubstr("u8 by i8"));
  kind = ElemKind::F64;
  EXPECT_THAT(reasonAgainst(conv(), CuDnn), HasSubstr("f64"));
  target = {Api::OpenCl};
  EXPECT_THAT(reasonAgainst(conv(), CuDnn), HasSubstr("CUDA"));
}

} // namespace
} // namespace ingot::gpu
