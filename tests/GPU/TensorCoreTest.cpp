// The tensor-core kernels on emulated instructions, against the Interpreter.
#include "Compiler/Compile.h"
#include "GPU/Binaries.h"
#include "GPU/Conv/TensorCoreConv.h"
#include "GPU/OnStandIn.h"
#include "IR/Text.h"
#include "Ops/Arrays.h"
#include "Ops/Conv.h"
#include "Runtime/Device.h"
#include "Tensor/Kinds.h"

#include <set>

namespace ingot::gpu {
namespace {

using enum ElemKind;

struct Setting {
  int architecture;
  /// F32 stands for TF32.
  ElemKind kind;
};

void PrintTo(const Setting &setting, std::ostream *out) {
  *out << fmt::format("sm{}_{}", setting.architecture, setting.kind);
}

using TilingFilter = FunctionRef<bool(const TileGrid &)>;

class TensorCores : public OnStandIn, public testing::WithParamInterface<Setting> {
protected:
  int64_t pick(std::initializer_list<int64_t> choices) {
    return choices.begin()[random.integer(0, std::ssize(choices) - 1)];
  }

  ElemKind weightKind() const { return kind == U8 ? I8 : kind; }
  int64_t channelsPerChunk() const { return 16 / byteSize(kind); }

  Value conv(Builder &b, const Shape &input, const Shape &filter, const Window &window) {
    Value x = b.input("x", {kind, input});
    Conv op(window, input.back() / filter.back(), kind == U8 ? padValue : 0);
    return b.graph().apply(op, {x, b.constant(randomTensor(random, {weightKind(), filter}))});
  }

  Value randomConv(Builder &b, int64_t groups, int64_t inputs, int64_t outputs) {
    int64_t rank = pick({1, 2, 2, 2, 2, 3});
    Shape input = {random.integer(1, 2)};
    Shape filter = {groups * outputs};
    Window window;
    for (int64_t axis = 0; axis < rank; ++axis) {
      filter.push_back(pick({1, 2, 3, rank == 3 ? 1 : 3}));
      window.strides.push_back(pick({1, 1, 2, 3}));
      window.dilations.push_back(pick({1, 1, 2}));
      window.padsBefore.push_back(pick({0, 1, 2}));
      window.padsAfter.push_back(pick({0, 1, 2}));
      int64_t reach = (filter.back() - 1) * window.dilations.back() + 1;
      input.push_back(reach + random.integer(0, std::array{100, 9, 2}[rank - 1]));
    }
    filter.push_back(inputs);
    input.push_back(groups * inputs);
    return conv(b, input, filter, window);
  }

  /// Adds a bias to the product, and then a residual. Without one, integers are requantized.
  Function layerOf(FunctionRef<Value(Builder &)> product, bool hasResidual = true) {
    Function layer("layer");
    Builder b(layer);
    Value y = product(b);
    if (kind == U8 && !hasResidual)
      y = cast(y, F32) * 0x1p-10 + 128;
    y = y + b.constant(randomTensor(random, {y.kind(), {y.shape().back()}}));
    if (hasResidual)
      y = y + b.input("residual", y.type());
    else if (kind == U8)
      y = cast(round(y), U8);
    b.output("y", kind == U8 ? y : b.relu(y));
    return layer;
  }

  void expectRight(const Tensors &actual, const Tensors &expected) const {
    double tolerance = kind == U8 ? 0 : kind == BF16 ? 1e-2 : 2e-3;
    EXPECT_LE(worstError(actual, expected), tolerance);
  }

  /// Runs it as a user would. All its products must be on tensor cores.
  void check(const Function &function, const PrecisionConfig &precision = {}) {
    SCOPED_TRACE(toText(function));
    options.precisionConfig = precision;
    HostManager host({device});
    add(host, function, options);
    Tensors inputs = randomInputs(random, function);
    ExecutionContext timed{.inputs = inputs, .recordKernelTimes = true};
    host.runNetworkBlocking(function.name(), timed);
    int products = 0;
    for (const KernelTime &kernel : timed.kernelTimes)
      if (testing::Value(kernel.operators, testing::ContainsRegex("Conv|MatMul"))) {
        EXPECT_THAT(kernel.method, testing::StartsWith(architecture == 90 ? "wgmma" : "mma"));
        EXPECT_EQ(kernel.operandKind, kind);
        ++products;
      }
    EXPECT_GT(products, 0);
    expectRight(timed.outputs, interpret(function, inputs, precision));

    // In a graph, kernels overlap.
    ExecutionContext untimed{.inputs = randomInputs(random, function)};
    host.runNetworkBlocking(function.name(), untimed);
    expectRight(untimed.outputs, interpret(function, untimed.inputs, precision));
  }

  /// Runs a layer that is one step, with each of its tilings that is wanted.
  void checkTilings(const Function &layer, int multiprocessors, TilingFilter isWanted) {
    Program program = lower(layer, *makeBackend("CUDA", options), options);
    ASSERT_EQ(program.calls.size(), 1) << toText(program);
    GpuKernel kernel;
    for (size_t buffer : program.calls[0].arguments)
      kernel.arguments.push_back(program.buffers[buffer].value.type());
    Target target{Api::Cuda, architecture, multiprocessors};
    ConvStep step{target, program.calls[0].group, kernel.arguments};
    Tensors inputs = randomInputs(random, layer);
    Tensors expected = interpret(layer, inputs);

    for (const Tiling &tiling : tilingsFor(step)) {
      if (!isWanted(TileGrid(step, tiling)))
        continue;
      SCOPED_TRACE(tiling.name() + "\n" + toText(layer));
      kernel.candidates = {generateTensorCoreConv(step, tiling)};
      kernel.candidates[0].tolerance.reset(); // There is no plain kernel to fall back on.
      compileSources({&kernel, 1}, CacheFolder(""));
      Backend::Kernels kernels = {std::make_shared<GpuKernel>(kernel)};
      ExecutionContext request{.inputs = inputs, .outputs = {{"y", Tensor(expected["y"].type())}}};
      makeDevice(device)->load(std::make_shared<Artifact>(assemble(program, kernels)), 1)[0]->run(
          request);
      expectRight(request.outputs, expected);
    }
  }

  /// No tile divides these layers.
  void checkTilings(TilingFilter isWanted) {
    auto layer = [&](int64_t side, int64_t size, int64_t chunks, int64_t outputs,
                     bool hasResidual) {
      int64_t inputs = chunks * channelsPerChunk();
      Window same = {Shape(2, 1), Shape(2, size / 2), Shape(2, size / 2), Shape(2, 1)};
      return layerOf(
          [&](Builder &b) {
            return conv(b, {1, side, side + 2, inputs}, {outputs, size, size, inputs}, same);
          },
          hasResidual);
    };
    // On a large GPU, blocks split the depth of a small layer.
    checkTilings(layer(5, 3, 15, 24, true), 100, isWanted);
    checkTilings(layer(11, 1, 3, 136, false), 100, isWanted);
    checkTilings(layer(5, 3, 4, 75, true), 100, isWanted);
    checkTilings(layer(7, 3, 7, 136, true), 100, isWanted);
    // On a small one, each block stays for several tiles.
    padValue = 0;
    auto stays = [&](const TileGrid &grid) { return grid.teams > 0 && isWanted(grid); };
    if (architecture == 90) {
      checkTilings(layer(21, 3, 4, 72, true), 2, stays);
      checkTilings(layer(25, 1, 17, 136, false), 2, stays);
      checkTilings(layer(29, 1, 4, 40, true), 1, stays);
    }
  }

  int64_t padValue = 201;
  int architecture = GetParam().architecture;
  ElemKind kind = GetParam().kind;
  DeviceConfig device{"CUDA", architecture == 90 ? hopper : ampere};
  CompilationContext options{.gpu = {.architectures = {fmt::format("sm_{}", architecture)},
                                     .kernels = GpuKernels::Generated,
                                     .allowsTf32 = kind == F32}};
};

INSTANTIATE_TEST_SUITE_P(Each, TensorCores,
                         testing::Values(Setting{80, F16}, Setting{80, BF16}, Setting{80, F32},
                                         Setting{80, U8}, Setting{90, F16}, Setting{90, BF16},
                                         Setting{90, F32}, Setting{90, U8}),
                         testing::PrintToStringParamName());

// Each setting has other layers. --gtest_shuffle with --gtest_repeat gives more.
TEST_P(TensorCores, RandomLayers) {
  random = Random(GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed()
                                          : architecture + static_cast<int>(kind));
  padValue = random.integer(1, 255);
  check(layerOf(
      [&](Builder &b) { return randomConv(b, 1, random.integer(1, 50), random.integer(1, 70)); }));
  check(layerOf([&](Builder &b) {
    return pick({0, 1}) == 0 ? randomConv(b, 8, pick({2, 4, 8}), pick({1, 3, 4}))
                             : randomConv(b, 3, channelsPerChunk(), random.integer(1, 20));
  }));
  check(layerOf([&](Builder &b) {
    int64_t size = pick({3, 7});
    return conv(b, {1, random.integer(7, 12), random.integer(7, 20), 3},
                {random.integer(1, 40), size, size, 3},
                {Shape(2, 2), Shape(2, size / 2), Shape(2, size / 2), Shape(2, 1)});
  }));
  check(layerOf([&](Builder &b) {
    Shape weights = {random.integer(1, 150), random.integer(1, 70)};
    Value x = b.input("x", {kind, {3, pick({1, 7, 70}), weights[0]}});
    return b.matmul(x, pick({0, 1}) == 0
                           ? b.input("w", {weightKind(), {3, weights[0], weights[1]}})
                           : b.constant(randomTensor(random, {weightKind(), weights})));
  }));
}

// The precision comes from the configuration here, so int8 is requantized between the layers.
TEST_P(TensorCores, ABlockWithAResidualAndAConcat) {
  Function block("block");
  Builder b(block);
  auto layer = [&](Value x, int64_t outputs, int64_t size) {
    Value weights =
        b.constant(randomTensor(random, {F32, {outputs, size, size, x.shape().back()}}));
    return b.conv(x, weights, {.padsBefore = {size / 2, size / 2}}) +
           b.constant(randomTensor(random, {F32, {outputs}}));
  };
  Value x = b.input("x", {F32, {1, 5, 7, 16}});
  Value inner = b.relu(layer(x, 16, 3) + x);
  b.output("y", concat({layer(inner, 24, 1), layer(inner, 5, 1)}, 3));
  check(block, kind == U8
                   ? PrecisionConfig{.profile = profileOn(block, randomInputs(random, block))}
                   : PrecisionConfig{kind});
}

TEST_P(TensorCores, APairOfProductsIsOneKernel) {
  for (bool areAdded : {true, false}) {
    Function pair("pair");
    Builder b(pair);
    auto product = [&](const char *name, int64_t stride, int64_t chunks) {
      int64_t inputs = chunks * channelsPerChunk();
      Value y = b.conv(b.input(name, {kind, {1, 19 * stride, 21 * stride, inputs}}),
                       b.constant(randomTensor(random, {weightKind(), {72, 1, 1, inputs}})),
                       {{stride, stride}});
      return y + b.constant(randomTensor(random, {y.kind(), {72}}));
    };
    Value shortcut = product("skipped", 2, 11);
    Value main = product("x", 1, 4);
    b.output("y", areAdded ? shortcut + main : shortcut - main);
    check(pair);
    std::set<std::pair<int, bool>> seen;
    checkTilings(pair, 1, [&](const TileGrid &grid) {
      EXPECT_EQ(grid.sumSets, areAdded && kind != U8 ? 1 : 2);
      return seen.emplace(std::min(grid.teams, 2), grid.stages < grid.slabsPerBlock).second;
    });
  }
}

/// What sets a tiling's code apart.
std::vector<std::string> traitsOf(const TileGrid &grid) {
  if (grid.teams > 0)
    return {fmt::format("tile {}x{} for teams", grid.rows, grid.columns),
            fmt::format("{} teams", grid.teams),
            fmt::format("teams with slabs of {}", grid.slabBytes),
            grid.slabsPerBlock == 1 ? "teams with one slab" : "teams with several slabs"};
  return {fmt::format("tile {}x{}, {} threads", grid.rows, grid.columns, grid.threads()),
          fmt::format("slabs of {}", grid.slabBytes), fmt::format("split {}", grid.splits),
          grid.stages >= grid.slabsPerBlock ? "a stage for each slab"
                                            : fmt::format("ring of {}", std::min(grid.stages, 5))};
}

TEST_P(TensorCores, EachKindOfTiling) {
  std::set<std::string> seen;
  checkTilings([&](const TileGrid &grid) {
    size_t before = seen.size();
    for (const std::string &trait : traitsOf(grid))
      seen.insert(trait);
    return seen.size() > before;
  });
  EXPECT_THAT(seen, testing::IsSupersetOf({"slabs of 64", "slabs of 128", "a stage for each slab",
                                           "ring of 2", "ring of 3", "ring of 4", "ring of 5"}));
  for (const char *trait : {"split 2", "split 8", "1 teams", "2 teams", "3 teams"})
    EXPECT_EQ(seen.contains(trait), architecture == 90) << trait;
}

// It takes minutes.
TEST_P(TensorCores, DISABLED_EveryTiling) {
  checkTilings([](const TileGrid &) { return true; });
}

} // namespace
} // namespace ingot::gpu
