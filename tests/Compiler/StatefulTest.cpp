#include "Compiler/Stateful.h"

#include "Ops/Collectives.h"

#include <future>
#include <sstream>

namespace ingot {
namespace {

const Type row{ElemKind::I32, {64}};
const Type square{ElemKind::I32, {16, 16}};

class OnHost : public testing::TestWithParam<std::string> {
protected:
  /// Returns the number of copies in a run.
  int64_t expectSameAsDirectly() {
    Random random(1);
    Tensors inputs = randomInputs(random, function);
    Loaded loaded(function, {GetParam()});
    expectIdentical(loaded.run(inputs, 3), evaluateRepeatedly(function, inputs, 3));
    return loaded.countRan("Copy");
  }

  Function function{"step"};
  Builder b{function};
};
INSTANTIATE_TEST_SUITE_P(Stateful, OnHost, testing::Values("Interpreter", "CPU"));

TEST_P(OnHost, SwapsTwoVariablesWithOneCopy) {
  Value first = b.input("first", row), second = b.input("second", row);
  b.output("first", second);
  b.output("second", first);
  EXPECT_EQ(expectSameAsDirectly(), 1);
}

TEST_P(OnHost, PutsOffAWriterUntilTheOldValueIsRead) {
  Value x = b.input("x", row), variable = b.input("variable", row);
  b.output("variable", x * x);
  b.output("late", accumulate(Opcode::Add, x, 0) - variable);
  EXPECT_EQ(expectSameAsDirectly(), 0);
}

TEST_P(OnHost, CopiesAVariableWhoseTwoValuesMeet) {
  Value variable = b.input("variable", row);
  Value next = accumulate(Opcode::Add, b.input("x", row), 0);
  b.output("variable", next);
  b.output("change", next - variable);
  EXPECT_EQ(expectSameAsDirectly(), 1);
}

TEST_P(OnHost, CopiesAVariableThatIsReadAtOtherPositions) {
  Value variable = b.input("variable", square);
  b.output("variable", variable + transpose(variable, {1, 0}));
  EXPECT_EQ(expectSameAsDirectly(), 1);
}

TEST_P(OnHost, RotatesAVariableThroughAConcatenation) {
  Value variable = b.input("variable", row);
  b.output("variable", concat({b.neg(slice(variable, 0, 8, 56)), slice(variable, 0, 0, 8)}, 0));
  // The Interpreter has stored the slices by then.
  EXPECT_EQ(expectSameAsDirectly(), GetParam() == "CPU" ? 1 : 0);
}

TEST(Stateful, UpdatesElementwiseInPlace) {
  Function function("step");
  Builder b(function);
  b.output("sum", b.input("sum", row) + b.input("x", row));
  Loaded loaded(function, {"CPU"});
  EXPECT_EQ(loaded.artifact().temporaryBytes, 0);
  EXPECT_EQ(loaded.device->usedBytes(), row.bytes());
  EXPECT_EQ(loaded.slot->peakBytes(), row.bytes());
  EXPECT_ERROR(loaded.slot->read("x"), "no variable \"x\"");
  EXPECT_ERROR(loaded.slot->write("sum", Tensor(square)), "\"sum\" is i32");
  loaded.slot.reset();
  EXPECT_EQ(loaded.device->usedBytes(), 0);
}

TEST(Stateful, FunctionsShareVariablesAndCode) {
  std::vector<Function> functions;
  for (const char *name : {"first", "second"}) {
    Builder b(functions.emplace_back(name));
    b.output("count", b.input("count", row) + b.scalar(ElemKind::I32, 1));
  }
  std::ostringstream programs, code;
  std::unique_ptr<Device> device = makeDevice({});
  CompilationContext context;
  context.dump.program = &programs;
  context.dump.llvmIr = &code;
  auto slot = device->loadStateful(
      compileStateful(functions, {{"count", row}}, *device, {}, context).network);
  ExecutionContext nothing;
  for (size_t artifact : {0, 1, 0})
    slot->run(artifact, nothing);
  EXPECT_THAT(slot->read("count").toValues(), testing::Each(3));
  EXPECT_THAT(programs.str(), testing::HasSubstr("schedule \"second\""));
  EXPECT_EQ(code.str().find("; ModuleID"), code.str().rfind("; ModuleID"));
  EXPECT_THAT(code.str(), testing::HasSubstr("; ModuleID"));

  EXPECT_ERROR(compileStateful(functions, {{"count", square}}, *device, {}, {}), "\"count\" is");
}

TEST(Stateful, ComputesAValueOnlyWhenItIsNeeded) {
  Function function("step");
  Builder b(function);
  Value x = b.input("x", row);
  Values early;
  for (int64_t index = 0; index < 8; ++index)
    early.push_back(accumulate(Opcode::Add, x + b.scalar(ElemKind::I32, index + 1.0), 0));
  Value total = x;
  for (Value value : early)
    total = accumulate(Opcode::Add, total * value, 0);
  b.output("total", total);
  EXPECT_LE(Loaded(function).artifact().temporaryBytes, 3 * row.bytes());
}

/// One of two devices that hold the same. In the background it dawdles, so that memory that is used
/// again too early shows.
class Twin final : public Communicator {
public:
  const Mesh &mesh() const override { return mesh_; }
  int64_t device() const override { return 0; }

  void run(const Transfer &collective, std::span<void *const> arguments, Lane lane) override {
    if (lane == Lane::Background) {
      ++inBackground;
      abandoned_.wait_for(patience);
    }
    if (fails)
      fail(ErrorCode::DeviceFailed, "the twin is gone");
    for (size_t part = 0; const Type &type : collective.types) {
      std::span operand(static_cast<const uint32_t *>(arguments[part]), type.size());
      auto *result = static_cast<uint32_t *>(arguments[collective.types.size() + part++]);
      inPlace += result == operand.data();
      std::ranges::transform(operand, result, [](uint32_t value) { return 2 * value; });
    }
  }
  void giveUp() noexcept override {
    if (!hasGivenUp.exchange(true))
      abandon_.set_value();
  }
  bool isAbandoned() noexcept override { return hasGivenUp; }

  std::chrono::milliseconds patience{20};
  bool fails = false;
  std::atomic<int> inBackground = 0, inPlace = 0;
  std::atomic<bool> hasGivenUp = false;

private:
  Mesh mesh_{{{"twins", {1, 1}}}};
  std::promise<void> abandon_;
  std::future<void> abandoned_ = abandon_.get_future();
};

Values sumInBackground(const Values &parts, int64_t number) {
  auto sum = std::make_shared<AllReduce>(Opcode::Add, std::ssize(parts));
  sum->number = number;
  sum->inBackground = true;
  return parts[0].node().graph->append(sum, parts).allResults();
}

/// Sums are followed at once by their users, and then by unrelated work that needs memory.
Function stepWithSums(bool isSpelledOut) {
  Function function("step");
  Builder b(function);
  Value x = b.input("x", row);
  for (int64_t layer = 0; layer < 3; ++layer) {
    std::string name = std::to_string(layer);
    Value weights = b.input(name, row);
    Value gradient = accumulate(Opcode::Add, x * weights, 0);
    Values parts = {accumulate(Opcode::Add, x, 0), gradient, weights, gradient};
    if (isSpelledOut)
      std::ranges::transform(parts, parts.begin(), [](Value part) { return part + part; });
    else
      parts = sumInBackground(parts, layer);
    b.output(name, parts[0] - parts[1] * parts[2] + parts[3]);
    x = accumulate(Opcode::Add, accumulate(Opcode::Add, b.abs(x), 0) - weights, 0);
  }
  b.output("last", x);
  return function;
}

TEST_P(OnHost, SumsInTheBackground) {
  Twin twin;
  Loaded loaded(stepWithSums(false), {GetParam()}, {}, &twin);
  Random random(1);
  Tensors inputs = randomInputs(random, stepWithSums(true));
  expectIdentical(loaded.run(inputs, 2), evaluateRepeatedly(stepWithSums(true), inputs, 2));
  EXPECT_EQ(twin.inBackground, 6);
  EXPECT_GE(twin.inPlace, 6);
  EXPECT_FALSE(twin.hasGivenUp);
  std::vector<int64_t> stepsAlongside;
  for (const Artifact::Step &step : loaded.artifact().steps)
    if (const auto *sum = dynamic_cast<const Transfer *>(step.kernel.get());
        sum && sum->inBackground)
      stepsAlongside.push_back(sum->stepsAlongside);
  EXPECT_THAT(stepsAlongside, testing::Contains(testing::Ge(3)));
}

TEST(Stateful, NeverRepeatsACollective) {
  Twin twin;
  twin.patience = {};
  Random random(1);
  Tensors inputs = randomInputs(random, stepWithSums(true));
  int64_t plainBytes = Loaded(stepWithSums(false)).slot->peakBytes();
  Loaded loaded(stepWithSums(false), {"Interpreter", 0, uint64_t(plainBytes - 4 * row.bytes())},
                {.fits = true}, &twin);
  expectIdentical(loaded.run(inputs), evaluateDirectly(stepWithSums(true), inputs));
  EXPECT_EQ(twin.inBackground, 3);
}

TEST(Stateful, AnErrorInTheBackgroundReachesTheCaller) {
  Twin twin;
  twin.fails = true;
  Random random(1);
  Function function = stepWithSums(false);
  EXPECT_ERROR(Loaded(function, {"Interpreter"}, {}, &twin).run(randomInputs(random, function)),
               "the twin is gone");
  EXPECT_TRUE(twin.hasGivenUp);
  EXPECT_ERROR(Loaded(function).run(randomInputs(random, function)), "needs a mesh");
}

TEST(Stateful, AKernelsErrorEndsTheWaitInTheBackground) {
  Function function("step");
  Builder b(function);
  Value x = b.input("x", row);
  b.output("sum", sumInBackground({x}, 0)[0]);
  b.output("found", gather(x, x, 0));
  Twin twin;
  twin.patience = std::chrono::hours(1);
  Random random(1);
  EXPECT_ERROR(Loaded(function, {"Interpreter"}, {}, &twin).run(randomInputs(random, function)),
               "Gather");
  EXPECT_TRUE(twin.hasGivenUp);
}

} // namespace
} // namespace ingot
