#include "Ops/Registry.h"

#include "IR/Text.h"
#include "Ops/BatchNorm.h"
#include "Ops/Collectives.h"
#include "Ops/Complex.h"
#include "Ops/Conv.h"
#include "Ops/ConvGradients.h"
#include "Ops/Dropout.h"
#include "Ops/Fft.h"
#include "Ops/Lookup.h"
#include "Ops/Losses.h"
#include "Ops/MatMul.h"
#include "Ops/Mean.h"
#include "Ops/Movement.h"
#include "Ops/Ordered.h"
#include "Ops/Pool.h"
#include "Ops/Quantize.h"
#include "Ops/Reduce.h"
#include "Ops/Softmax.h"

#include <functional>
#include <map>

namespace ingot {
namespace {

using Factories = std::map<std::string_view, std::function<std::shared_ptr<Op>()>>;

Factories listOperators() {
  Factories factories;
  auto add = [&]<typename Kind>(const Kind &prototype) {
    factories[prototype.kind()] = [prototype] { return std::make_shared<Kind>(prototype); };
  };
  for (int opcode = 0; opcode <= static_cast<int>(Opcode::Cast); ++opcode)
    add(Elementwise(static_cast<Opcode>(opcode)));
  for (Opcode combiner : {Opcode::Add, Opcode::Mul, Opcode::Max, Opcode::Min}) {
    add(AllReduce(combiner));
    add(Reduce(combiner));
  }
  for (Opcode combiner : {Opcode::Add, Opcode::Mul}) {
    add(Scan(combiner));
    add(Scatter(combiner));
  }
  for (std::optional<Opcode> combiner : {std::optional<Opcode>(), {Opcode::Max}, {Opcode::Min}})
    add(Scatter(combiner));
  add(ArgSort());
  add(BatchNorm());
  add(BitCast());
  add(Broadcast());
  add(Concat());
  add(Conv());
  add(ConvWeightsGradient());
  add(Dequantize());
  add(Exchange());
  add(Dropout());
  add(Fft());
  add(JoinChunks());
  add(Gather());
  add(L2Loss());
  add(MatMul());
  add(MaxPool());
  add(Mean());
  add(Pad());
  add(Quantize());
  add(Reinterpret());
  add(Reshape());
  add(Slice());
  add(Softmax());
  add(SoftmaxCrossEntropy());
  add(SumPool());
  add(Transpose());
  return factories;
}

} // namespace

std::shared_ptr<Op> makeOp(std::string_view kind) {
  static const Factories factories = listOperators();
  auto found = factories.find(kind);
  return found == factories.end() ? nullptr : found->second();
}

Module parseModule(std::string_view text) {
  return parseModule(text, [](std::string_view kind) { return makeOp(kind); });
}

} // namespace ingot
