#include "Compiler/Stateful.h"

#include "Compiler/Compile.h"
#include "Lowering/Schedule/Fit.h"
#include "Lowering/Schedule/Passes.h"
#include "Testing/ScratchFolder.h"

#include <fstream>

namespace ingot {
namespace {

/// Shaped like training: a pass forward, and one back that uses its values in reverse and changes
/// the variables. Its integers are exact in any order.
Function randomStep(Random &random, int64_t layers, int64_t side) {
  Function function("step");
  Builder b(function);
  Type type{ElemKind::I32, {side, side}};
  Values values = {b.input("x", type)}, variables;
  auto recent = [&] {
    return values[std::max<int64_t>(0, std::ssize(values) - random.integer(1, 4))];
  };
  auto mix = [&](Value x, Value other) {
    switch (random.integer(0, 5)) {
    case 0:
      return accumulate(Opcode::Add, x ^ other, 1);
    case 1:
      return transpose(x, {1, 0}) - other;
    case 2:
      return concat({b.neg(slice(x, 1, 0, 3)), b.abs(slice(other, 1, 3, side - 3))}, 1) + x;
    case 3:
      return x + sum(other, {0}, true);
    case 4:
      return reshape(accumulate(Opcode::Add, concat({x + other, b.neg(x)}, 0), 0), {2, side, side});
    default:
      return x + x + other;
    }
  };
  auto mixed = [&](Value x, Value other) {
    Value result = mix(x, other);
    return result.rank() == 3 ? sum(result, {0}) : result;
  };
  for (int64_t layer = 0; layer < layers; ++layer) {
    variables.push_back(b.input(std::to_string(layer), type.withShape({side})));
    Value other = recent();
    values.push_back(mixed(values.back() + variables.back(), other));
  }
  Value gradient = values.back();
  for (int64_t layer = layers; layer-- > 0;) {
    // Some variables change early, so that the values made from them cannot be made again.
    Value change = sum(random.integer(0, 4) == 0 ? values[0] : gradient, {0});
    b.output(std::to_string(layer), variables[layer] - change);
    gradient = mixed(gradient, values[random.integer(0, 5) == 0 ? layer / 2 : layer]);
  }
  b.output("gradient", gradient);
  return function;
}

/// The figure after `words` in the refusal of a budget of one byte.
uint64_t figureInRefusal(const Function &function, const std::string &backend,
                         const MemoryOptions &memory,
                         const std::string &words = "the least that would do is ") {
  try {
    Loaded loaded(function, {backend, 0, 1}, memory);
  } catch (const Error &error) {
    EXPECT_EQ(error.code(), ErrorCode::OutOfMemory);
    std::string message = error.what();
    return std::stoull(message.substr(message.find(words) + words.size()));
  }
  ADD_FAILURE() << "one byte was enough";
  return 0;
}

void expectSameUnderShrinkingBudgets(const std::string &backend, int seeds, int64_t layers,
                                     int budgets) {
  int64_t repeats = 0, swaps = 0;
  for (int seed = 0; seed < seeds; ++seed) {
    Random random(seed);
    Function function = randomStep(random, layers, 16);
    Tensors inputs = randomInputs(random, function);
    Tensors expected = evaluateRepeatedly(function, inputs, 2);
    uint64_t plain = figureInRefusal(function, backend, {});
    uint64_t least = figureInRefusal(function, backend, {.fits = true});
    ASSERT_LT(least, plain);
    for (int part = 0; part < budgets; ++part) {
      uint64_t budget = least + (plain - least) * part / budgets;
      SCOPED_TRACE(fmt::format("seed {}, {} bytes", seed, budget));
      Loaded loaded(function, {backend, 0, budget}, {.fits = true});
      expectIdentical(loaded.run(inputs, 2), expected);
      EXPECT_LE(loaded.slot->peakBytes(), budget);
      repeats += loaded.countRan(" again");
      swaps += loaded.countRan("SwapIn");
    }
  }
  EXPECT_GT(repeats, 0);
  EXPECT_GT(swaps, 0);
}

TEST(MemoryBudget, TheInterpreterGivesTheSameBits) {
  expectSameUnderShrinkingBudgets("Interpreter", 16, 10, 6);
}

TEST(MemoryBudget, FusedKernelsGiveTheSameBits) {
  expectSameUnderShrinkingBudgets("CPU", 3, 10, 4);
}

Value backThrough(const Values &values) {
  Value gradient = values.back();
  for (size_t layer = values.size() - 1; layer-- > 0;)
    gradient = accumulate(Opcode::Add, gradient ^ values[layer], 0);
  return gradient;
}

/// A chain of `layers`, each of whose values the way back needs.
Function chain(int64_t layers, int64_t elements) {
  Function function("chain");
  Builder b(function);
  Value variable = b.input("variable", {ElemKind::I32, {elements}});
  Values values = {variable};
  for (int64_t layer = 0; layer < layers; ++layer)
    values.push_back(accumulate(Opcode::Add, values.back(), 0));
  b.output("variable", backThrough(values));
  return function;
}

TEST(MemoryBudget, RecomputesAChainOnceAndSwapsNothing) {
  Function function = chain(36, 1024);
  Random random(1);
  Tensors inputs = randomInputs(random, function);
  Loaded loaded(function, {"CPU", 0, 13 * 4096}, {.fits = true});
  expectIdentical(loaded.run(inputs), evaluateDirectly(function, inputs));
  EXPECT_THAT(loaded.countRan(" again"), testing::AllOf(testing::Ge(24), testing::Le(36)));
  EXPECT_EQ(loaded.compiled.network.swapBytes, 0);
  EXPECT_THAT(
      loaded.compiled.plan,
      testing::ContainsRegex("fitted from 1.. ?.. kB\n.*recomputes .. calls.*swaps nothing"));
}

TEST(MemoryBudget, RecomputesFromAVariableThatTheForwardPassChanges) {
  Function function("step");
  Builder b(function);
  Values values = {b.input("x", {ElemKind::I32, {16384}})};
  for (int64_t layer = 0; layer < 16; ++layer) {
    Value running = b.input(std::to_string(layer), {ElemKind::I32, {}});
    values.push_back(accumulate(Opcode::Add, values.back() - running, 0));
    b.output(std::to_string(layer), running + sum(values.back(), {0}));
  }
  b.output("gradient", backThrough(values));
  Random random(1);
  Tensors inputs = randomInputs(random, function);
  Loaded loaded(function, {"CPU", 0, 10 << 16}, {.fits = true});
  expectIdentical(loaded.run(inputs, 2), evaluateRepeatedly(function, inputs, 2));
  EXPECT_EQ(loaded.compiled.network.swapBytes, 0);
}

TEST(MemoryBudget, HidesSwapsBehindTheCallsIfTheLinkIsFast) {
  Program program = makeBackend("Interpreter", {})->lower(chain(36, 4096));
  Schedule plain = scheduleOf(program, variablesOf(program.function));
  order(plain);
  constexpr int64_t budget = 12 * 16384;
  SwapLink fast{.bytesPerSecond = 1e10};
  Schedule fitted = fit(plain, budget, fast);
  EXPECT_LE(fitted.temporaryBytes, budget);
  FittingCost cost = costOf(fitted, fast);
  EXPECT_GE(cost.bytesOut, 24 * 16384);
  EXPECT_EQ(cost.addedSeconds(), 0);

  SwapLink slow{.bytesPerSecond = 1e6};
  EXPECT_EQ(costOf(fit(plain, budget, slow), slow).bytesOut, 0);
}

TEST(MemoryBudget, ChangesNothingThatFits) {
  Function function = chain(8, 1024);
  Loaded loaded(function, {"Interpreter", 0, 1 << 20}, {.fits = true});
  EXPECT_EQ(loaded.artifact().steps.size(), Loaded(function).artifact().steps.size());
}

TEST(MemoryBudget, TheLeastInARefusalIsExact) {
  Random random(1);
  Function function = randomStep(random, 10, 64);
  Tensors inputs = randomInputs(random, function);
  Tensors expected = evaluateDirectly(function, inputs);
  for (MemoryOptions memory : {MemoryOptions{}, {true}, {false, 2.7}, {true, 1.5}}) {
    uint64_t least = figureInRefusal(function, "Interpreter", memory);
    expectIdentical(Loaded(function, {"Interpreter", 0, least}, memory).run(inputs), expected);
    EXPECT_ERROR(Loaded(function, {"Interpreter", 0, least - 1}, memory), std::to_string(least));
  }
  EXPECT_EQ(figureInRefusal(function, "Interpreter", {}, "with recomputation and swapping, "),
            figureInRefusal(function, "Interpreter", {.fits = true}));
  EXPECT_ERROR(Loaded(function, {"Interpreter"}, {.pagingFactor = 0.5}), "at least 1");
}

TEST(Paging, GivesTheSameBits) {
  for (int seed = 0; seed < 4; ++seed) {
    Random random(seed);
    Function function = randomStep(random, 16, 50);
    Tensors inputs = randomInputs(random, function);
    uint64_t budget = figureInRefusal(function, "Interpreter", {}) * 2 / 5;
    Loaded loaded(function, {"Interpreter", 0, budget}, {.pagingFactor = 3});
    expectIdentical(loaded.run(inputs, 2), evaluateRepeatedly(function, inputs, 2));
    EXPECT_LE(loaded.slot->peakBytes(), budget);
    EXPECT_THAT(loaded.compiled.plan, testing::HasSubstr("paged through"));
  }
}

/// Names a folder in TMPDIR for as long as it lives.
class TemporaryFolder {
public:
  explicit TemporaryFolder(const std::string &path) {
    if (const char *old = std::getenv("TMPDIR"))
      old_ = old;
    setenv("TMPDIR", path.c_str(), 1);
  }
  TemporaryFolder(const TemporaryFolder &) = delete;
  TemporaryFolder &operator=(const TemporaryFolder &) = delete;
  ~TemporaryFolder() { old_ ? setenv("TMPDIR", old_->c_str(), 1) : unsetenv("TMPDIR"); }

private:
  std::optional<std::string> old_;
};

/// By the system's count, of the first mapping of a file in `folder`.
int64_t residentBytesIn(const std::string &folder) {
  std::ifstream mappings("/proc/self/smaps");
  std::string word;
  while (mappings >> word && !word.starts_with(folder)) {
  }
  while (mappings >> word && word != "Rss:") {
  }
  int64_t kibibytes = 0;
  mappings >> kibibytes;
  return kibibytes << 10;
}

TEST(Paging, KeepsTheResidentPagesWithinTheBudget) {
  ScratchFolder folder;
  TemporaryFolder temporary(folder.path());
  constexpr int64_t layerBytes = 2 << 20, budget = 8 * layerBytes;
  Function function = chain(19, layerBytes / 4);
  Loaded loaded(function, {"CPU", 0, budget}, {.pagingFactor = 3});
  EXPECT_GE(loaded.artifact().temporaryBytes + layerBytes, 2.5 * budget);
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));

  ExecutionContext context;
  loaded.slot->run(0, context);
  EXPECT_THAT(residentBytesIn(folder.path()), testing::AllOf(testing::Gt(0), testing::Le(budget)));
  EXPECT_EQ(loaded.slot->peakBytes(), budget);
  EXPECT_ERROR(Loaded(function, {"CPU", 0, budget}, {.pagingFactor = 2}), "2 times that is paged");
}

TEST(Paging, NamesAFolderThatCannotHoldTheFile) {
  ScratchFolder folder;
  Function function = chain(19, 1024);
  {
    TemporaryFolder missing(folder / "missing");
    EXPECT_ERROR(Loaded(function, {"Interpreter", 0, 8 * 4096}, {.pagingFactor = 3}),
                 "for paging in \"" + folder / "missing");
  }
  std::unique_ptr<Device> device = makeDevice({});
  EXPECT_ERROR(device->loadStateful({.swapBytes = int64_t{1} << 60}), "No space left");
}

} // namespace
} // namespace ingot
