#include "Runtime/Gpu/CuDnn.h"

#include "Support/Errors.h"

#include <map>

namespace ingot::gpu::cudnn {
namespace {

/// cuDNN has no convolution along a line.
void makeTwoDimensional(LibraryCall &call) {
  for (Shape *shape : {&call.xShape, &call.weightsShape, &call.resultShape})
    shape->insert(shape->begin() + 1, 1);
  for (Shape *steps : {&call.strides, &call.dilations})
    steps->insert(steps->begin(), 1);
  for (Shape *pads : {&call.padsBefore, &call.padsAfter})
    pads->insert(pads->begin(), 0);
}

/// The number of groups follows from the channels of x and of the weights.
Descriptor describeWindow(const LibraryCall &call, ElemKind sumKind) {
  return Descriptor(DescriptorType::Convolution, "the convolution")
      .set(Attribute::ConvolutionSumType, AttributeType::DataType, dataTypeOf(sumKind))
      .set(Attribute::ConvolutionMode, AttributeType::ConvolutionMode,
           ConvolutionMode::CrossCorrelation)
      .set(Attribute::ConvolutionAxes, AttributeType::Int64,
           static_cast<int64_t>(call.strides.size()))
      .set(Attribute::ConvolutionPadsBefore, call.padsBefore)
      .set(Attribute::ConvolutionPadsAfter, call.padsAfter)
      .set(Attribute::ConvolutionDilations, call.dilations)
      .set(Attribute::ConvolutionStrides, call.strides)
      .finalize();
}

Descriptor describePointwise(Pointwise mode) {
  Descriptor pointwise(DescriptorType::Pointwise, "a pointwise operator");
  pointwise.set(Attribute::PointwiseMode, AttributeType::Pointwise, mode)
      .set(Attribute::PointwisePrecision, AttributeType::DataType, DataType::Float);
  if (mode == Pointwise::Relu)
    pointwise.set(Attribute::PointwiseNanPropagation, AttributeType::NanPropagation,
                  NanPropagation::Propagate);
  return pointwise.finalize();
}

Descriptor addEpilogueOperand(Graph &graph, const LibraryCall &call, Operand operand) {
  if (operand == Operand::Residual)
    return graph.addOperand(operand, call.resultKind, call.resultShape);
  Shape perChannel(call.resultShape.size(), 1);
  perChannel.back() = call.resultShape.back();
  return graph.addOperand(operand, call.kind == ElemKind::I8 ? ElemKind::F32 : call.resultKind,
                          perChannel);
}

std::shared_ptr<Handle> handleOf(unsigned device) {
  static std::mutex mutex;
  // Never destroyed, since the driver may be gone by then.
  static auto &handles = *new std::map<unsigned, std::shared_ptr<Handle>>;
  std::lock_guard lock(mutex);
  std::shared_ptr<Handle> &handle = handles[device];
  if (!handle)
    handle = std::make_shared<Handle>();
  return handle;
}

class Routine final : public LibraryRoutine {
public:
  explicit Routine(Plan plan) : plan_(std::move(plan)) {}

  int64_t workspaceBytes() const override { return plan_.workspaceBytes(); }

  void run(const LibraryBuffers &buffers, void *workspace, void *stream) const override {
    plan_.run({buffers.x, buffers.weights, buffers.result, buffers.bias, buffers.residual},
              workspace, stream);
  }

private:
  Plan plan_;
};

} // namespace

std::vector<Step> epilogueOf(const LibraryCall &call) {
  std::vector<Step> steps;
  if (call.residual)
    steps.push_back({Pointwise::Add, Operand::Residual});
  if (call.bias)
    steps.push_back({Pointwise::Add, Operand::Bias});
  if (call.relu)
    steps.push_back({Pointwise::Relu});
  return steps;
}

Graph describeConvolution(LibraryCall call, std::span<const Step> epilogue) {
  if (call.strides.size() == 1)
    makeTwoDimensional(call);
  Graph graph;
  auto addResult = [&](bool isLast, ElemKind intermediateKind) {
    return isLast ? graph.addOperand(Operand::Result, call.resultKind, call.resultShape)
                  : graph.addIntermediate(intermediateKind, call.resultShape);
  };

  ElemKind sumKind = call.kind == ElemKind::I8 ? ElemKind::I32 : ElemKind::F32;
  Descriptor value = addResult(epilogue.empty(), sumKind);
  graph.addNode(
      Descriptor(DescriptorType::ConvolutionNode, "the convolution's node")
          .set(Attribute::ConvolutionNodeX, graph.addOperand(Operand::X, call.kind, call.xShape))
          .set(Attribute::ConvolutionNodeWeights,
               graph.addOperand(Operand::Weights, call.kind, call.weightsShape))
          .set(Attribute::ConvolutionNodeResult, value)
          .set(Attribute::ConvolutionNodeOperator, describeWindow(call, sumKind))
          .set(Attribute::ConvolutionNodeAlpha, AttributeType::Float, 1.0F)
          .set(Attribute::ConvolutionNodeBeta, AttributeType::Float, 0.0F)
          .finalize());

  for (const Step &step : epilogue) {
    Descriptor node(DescriptorType::PointwiseNode, "a pointwise node");
    node.set(Attribute::PointwiseNodeOperator, describePointwise(step.mode))
        .set(Attribute::PointwiseNodeX, value)
        .set(Attribute::PointwiseNodeXScale, AttributeType::Float, step.scale)
        .set(Attribute::PointwiseNodeOperandScale, AttributeType::Float, step.operandScale);
    if (step.operand)
      node.set(Attribute::PointwiseNodeOperand, addEpilogueOperand(graph, call, *step.operand));
    value = addResult(&step == &epilogue.back(), ElemKind::F32);
    graph.addNode(node.set(Attribute::PointwiseNodeResult, value).finalize());
  }
  return graph;
}

std::vector<std::shared_ptr<const LibraryRoutine>> proposeRoutines(const LibraryCall &call,
                                                                   unsigned device) {
  if (call.weightsPerImage)
    fail(ErrorCode::Unsupported, "cuDNN takes one set of weights for all images");
  PlanLimits limits{.count = 8,
                    .workspaceBytes = int64_t{1} << 30,
                    .forbidden = {NumericalNote::DownConvertInputs,
                                  NumericalNote::ReducedPrecisionReduction,
                                  NumericalNote::Nondeterministic}};
  if (call.kind == ElemKind::F32 && !call.allowsTf32)
    limits.forbidden.push_back(NumericalNote::TensorCore);

  std::vector<std::shared_ptr<const LibraryRoutine>> routines;
  Graph graph = describeConvolution(call, epilogueOf(call));
  for (Plan &plan : makePlans(handleOf(device), graph, limits))
    routines.push_back(std::make_shared<Routine>(std::move(plan)));
  return routines;
}

} // namespace ingot::gpu::cudnn
