#include "Compiler/MeshRunner.h"

#include "Runtime/MeshTensor.h"
#include "Support/Machine.h"
#include "Support/PoolShares.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/RandomGraph.h"
#include "Testing/Ranks.h"
#include "Training/Step.h"

namespace ingot {
namespace {

using enum ElemKind;
using testing::HasSubstr;

constexpr Spread whole;
constexpr Spread terms{Spread::Kind::Terms};
constexpr Spread split(size_t axis) { return {Spread::Kind::Split, axis}; }

MeshJob jobFor(const Function &function, const Mesh &mesh, const MeshLayouts &layouts,
               const std::string &backend = "Interpreter") {
  return {.functions = {function},
          .mesh = mesh,
          .layouts = layouts,
          .devices = std::vector(mpi::wasLaunched() ? 1 : mesh.devices(), DeviceConfig{backend}),
          .usesMpi = true};
}

/// What this process holds, which under MPI is one device's part.
Tensors portionsOf(Tensors tensors, const Mesh &mesh, const MeshLayouts &layouts) {
  for (auto &[name, tensor] : tensors)
    if (mpi::wasLaunched())
      tensor = MeshTensor({name, tensor.type()}, mesh, layouts, {0, mesh.devices()})
                   .partOf(tensor, mpi::rank());
  return tensors;
}

MeshLayouts randomLayouts(Random &random, const Function &function, const Mesh &mesh) {
  MeshLayouts layouts;
  for (const auto *ports : {&function.inputs(), &function.outputs()}) {
    for (const auto &[name, value] : *ports) {
      MeshLayout &layout = layouts[name] = MeshLayout(mesh.axes.size());
      for (Spread &spread : layout) {
        // A rank's term of an output is not for a test to predict.
        bool mayBeTerms = ports == &function.inputs() || !mpi::wasLaunched();
        int64_t axis = random.integer(mayBeTerms ? -1 : 0, std::ssize(value.shape()));
        spread = axis < 0 ? terms : split(axis);
        try {
          mesh.layoutOf({name, value.type()}, layouts);
        } catch (const Error &) {
          spread = whole;
        }
      }
    }
  }
  return layouts;
}

void checkWithRandomLayouts(Random &random, const Function &function, const Mesh &mesh,
                            const std::string &backend = "Interpreter") {
  MeshLayouts layouts = randomLayouts(random, function, mesh);
  Tensors inputs = randomInputs(random, function);
  Tensors actual = MeshRunner(jobFor(function, mesh, layouts, backend))
                       .run(0, portionsOf(inputs, mesh, layouts));
  for (const auto &[name, expected] : portionsOf(evaluateDirectly(function, inputs), mesh, layouts))
    EXPECT_TRUE(isFloat(expected.kind()) ? relativeError(actual.at(name), expected) < 1e-5
                                         : identical(actual.at(name), expected))
        << name;
}

void checkRandomGraphs(const Mesh &mesh, uint64_t first, uint64_t count,
                       const std::string &backend = "Interpreter") {
  for (uint64_t seed = first; seed < first + count; ++seed) {
    SCOPED_TRACE(seed);
    Random random(seed);
    checkWithRandomLayouts(random, RandomGraph(random).function, mesh, backend);
  }
}

const Mesh line{{{"line", {2, 1, 3}}}};
const Mesh grid{{{"rows", {1, 1}}, {"columns", {3, 2}}}};

TEST(MeshRunner, AgreesOnRandomGraphsAlongALine) { checkRandomGraphs(line, 0, 60); }

TEST(MeshRunner, AgreesOnRandomGraphsOnAGrid) { checkRandomGraphs(grid, 100, 60); }

TEST(MeshRunner, AgreesOnRandomGraphsOnCpus) { checkRandomGraphs(grid, 200, 2, "CPU"); }

TEST(MeshRunner, AgreesOnProductsAndReshapesInAnyLayout) {
  Function function = parseFunction(R"(
    %x = Input : f32[6,4,4,6]  %w = Input : f32[6,3,3,6]  %m = Input : f32[6,8]
    %y = Conv(%x, %w) {strides=[1,1], dilations=[1,1], padsBefore=[1,1], padsAfter=[1,1]}
    %dw = ConvWeightsGradient(%x, %y)
      {size=[3,3], strides=[1,1], dilations=[1,1], padsBefore=[1,1], padsAfter=[1,1]}
    %rows = Reshape(%y) {shape=[8,12,6]}
    %z = MatMul(%rows, %m)
    %t = Transpose(%z) {permutation=[0,2,1]}
    %squares = MatMul(%t, %z)
    %mean = Mean(%squares) {axes=[0]}
    %top = ReduceMax(%z) {axes=[0,1]}
    output dW = %dw  output Mean = %mean  output Top = %top  output Z = %z)");
  Random random(1);
  for (const Mesh &mesh :
       {line, grid, Mesh{{{"a", {1, 1}}, {"b", {1}}, {"c", {1, 1}}, {"d", {1, 1}}}}})
    for (int round = 0; round < 15; ++round)
      checkWithRandomLayouts(random, function, mesh);
}

/// Adds the columns' sums to one variable, and the rows to another.
MeshJob accumulatingJob() {
  MeshJob job = jobFor(parseFunction(R"(
    %x = Input : f32[6,2]  %sums = Input : f32[2]  %rows = Input : f32[6,2]
    %0 = ReduceSum(%x) {axes=[0]}  %1 = Add(%sums, %0)  %2 = Add(%rows, %x)
    output sums = %1  output rows = %2)"),
                       line, {{"x", {split(0)}}, {"sums", {terms}}, {"rows", {split(0)}}});
  job.variables = {{"sums", {F32, {2}}}, {"rows", {F32, {6, 2}}}};
  return job;
}

TEST(MeshRunner, KeepsVariablesInAnyLayout) {
  MeshRunner runner(accumulatingJob());
  Tensor x = Tensor::fromValues({F32, {6, 2}}, {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12});
  runner.write("sums", Tensor::fromValues({F32, {2}}, {100, 200}));
  runner.write("rows", x);
  EXPECT_THAT(runner.run(0, {{"x", x}}), testing::IsEmpty());
  EXPECT_THAT(runner.read("sums").toValues(), testing::ElementsAre(136, 242));
  EXPECT_THAT(runner.read("rows").toValues(),
              testing::ElementsAre(2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24));
  EXPECT_THAT(runner.plan(), HasSubstr("device 2: Interpreter device 0, 3/6 of line\n"));
  EXPECT_THAT(runner.plan(), HasSubstr("f: no collectives"));
}

TEST(MeshRunner, RefusesWhatDoesNotFit) {
  MeshRunner runner(accumulatingJob());
  EXPECT_ERROR(runner.run(0, {}), "no tensor for the input \"x\"");
  EXPECT_ERROR(runner.run(0, {{"x", Tensor({F32, {2, 2}})}}), "\"x\" must be f32[6,2], not");
  EXPECT_ERROR(runner.read("x"), "no variable \"x\"");
  MeshJob job = accumulatingJob();
  job.devices.pop_back();
  EXPECT_ERROR(MeshRunner{job}, "the mesh has 3 devices, and the job 2");
}

TEST(MeshRunner, DevicesOnTheHostShareItsMemory) {
  MeshJob job = accumulatingJob();
  job.variables.push_back({"half of the memory", {U8, {usableMemory() / 2}}});
  EXPECT_ERROR(MeshRunner{job}, "the least that would do");
}

/// The sum of a table's entries, which fails on the device that gets an index out of range.
MeshJob lookupJob(int64_t indices = 6) {
  Function function("lookup");
  Builder b(function);
  Value entries = gather(constantVector(b, F32, {1, 2}), b.input("at", {I64, {indices}}), 0);
  b.output("sum", sum(entries, {0}));
  return jobFor(function, line, {{"at", {split(0)}}});
}

Tensors lookupInputs(double last) {
  return portionsOf({{"at", Tensor::fromValues({I64, {6}}, {0, 1, 0, 1, 0, last})}}, line,
                    lookupJob().layouts);
}

TEST(MeshRunner, HandsOneDevicesErrorToTheCaller) {
  MeshRunner runner(lookupJob());
  EXPECT_THAT(runner.run(0, lookupInputs(1)).at("sum").toValues(), testing::ElementsAre(9));
  EXPECT_ERROR(runner.run(0, lookupInputs(7)), "Gather");
  EXPECT_ERROR(runner.run(0, lookupInputs(1)), "has given up");
}

TEST(MeshTensor, SplitsTheFirstAxisWithoutACopy) {
  Tensor x({F32, {6, 2}});
  Tensor part = MeshTensor({"x", x.type()}, line, {{"x", {split(0)}}}, {0, 3}).partOf(x, 2);
  EXPECT_EQ(part.data(), x.data() + 24);
  EXPECT_ERROR(MeshTensor({"x", {F32, {5, 5}}}, grid, {{"x", {split(0), split(1)}}}, {0, 3}),
               "make up no box");
}

TEST(DivideThreads, GivesEachDeviceItsPartAndAtLeastOne) {
  unsigned all = ThreadPool::global()->threads();
  for (unsigned devices : {2, 3}) {
    unsigned total = 0;
    for (const auto &pool : divideThreads(std::vector<std::optional<unsigned>>(devices)))
      total += pool->threads();
    EXPECT_EQ(total, std::max(all, devices));
  }
}

Function smallNetwork() {
  Random random(5);
  Function model("small");
  Builder b(model);
  auto parameter = [&](const std::string &name, const Shape &shape) {
    return b.parameter(name, randomTensor(random, {F32, shape}));
  };
  Value x = b.conv(b.input("x", {F32, {7, 6, 6, 3}}), parameter("conv", {4, 3, 3, 3}), {});
  Value scale = parameter("scale", {4});
  Value bias = parameter("bias", {4});
  x = b.batchNorm(x, scale, bias, b.parameter("mean", Tensor({F32, {4}})),
                  b.parameter("variance", Tensor({F32, {4}})));
  x = b.dropout(b.reshape(b.maxPool(b.relu(x), {2, 2}, {.strides = {2, 2}}), {7, 16}), 0.3);
  x = b.matmul(x, parameter("classifier", {16, 3}));
  b.output("loss", b.softmaxCrossEntropy(x, b.input("labels", {I64, {7}})));
  return model;
}

/// The losses and the final parameters of two steps of two stages.
Tensors train(const Mesh &mesh, const std::string &backend, std::string *plan = nullptr) {
  TrainingStep step =
      buildStep(smallNetwork(), {.optimizer = Optimizer::Sgd, .weightDecay = 0.01, .stages = 2});
  MeshJob job = jobFor(step.update, mesh, {{"x", {split(0)}}, {"labels", {split(0)}}});
  job.functions.insert(job.functions.begin(), *step.accumulate);
  job.usesMpi = mesh.devices() > 1;
  job.devices.back().backendName = backend;
  for (const StepVariable &variable : step.variables) {
    job.variables.push_back({variable.name, variable.type});
    if (variable.role == StepVariable::Role::Accumulator)
      job.layouts[variable.name] = {terms};
  }
  MeshRunner runner(job);
  Random random(2);
  for (const StepVariable &variable : step.variables)
    if (variable.role == StepVariable::Role::Parameter)
      runner.write(variable.name, randomTensor(random, variable.type));

  Tensors results;
  for (int round = 0; round < 4; ++round) {
    Tensors inputs = {{"x", randomTensor(random, {F32, {7, 6, 6, 3}})},
                      {"labels", Tensor::fromValues({I64, {7}}, {0, 1, 2, 2, 1, 0, 1})}};
    if (job.usesMpi)
      inputs = portionsOf(inputs, mesh, job.layouts);
    auto [number, stage] = std::div(round, 2);
    inputs[TrainingStep::learningRate] = Tensor::fromValues({F32, {}}, {0.1});
    inputs[TrainingStep::stepNumber] = Tensor::fromValues({I64, {}}, {1.0 * number});
    inputs[TrainingStep::stageNumber] = Tensor::fromValues({I64, {}}, {1.0 * stage});
    results[fmt::format("loss {}", round)] = runner.run(stage, inputs).at("loss");
  }
  for (const StepVariable &variable : step.variables)
    if (variable.role == StepVariable::Role::Parameter)
      results[variable.name] = runner.read(variable.name);
  if (plan)
    *plan = runner.plan();
  return results;
}

const Mesh alone{{{"line", {1}}}};

TEST(MeshRunner, TrainsOnUnlikeDevicesAsOnOne) {
  std::string plan;
  EXPECT_LT(worstError(train(line, "CPU", &plan), train(alone, "Interpreter")), 1e-5);
  EXPECT_THAT(plan, HasSubstr("2 all-reduces (64 bytes), 1 background bucket (4 bytes)"))
      << "the first stage sums only its loss and the statistics";
  EXPECT_THAT(plan, HasSubstr("2 all-reduces (64 bytes), 1 background bucket (660 bytes)"));
  EXPECT_THAT(plan, testing::Not(HasSubstr("exchange")));
}

using MeshOfRanks = WithMpirun;

TEST_F(MeshOfRanks, AgreesOnRandomGraphs) {
  inRanks(4, [] { checkRandomGraphs(grid, 300, 4); });
}

TEST_F(MeshOfRanks, TrainsAsOneDevice) {
  inRanks(3, [] {
    EXPECT_LT(worstError(train(line, "Interpreter"), train(alone, "Interpreter")), 1e-5);
  });
}

TEST_F(MeshOfRanks, AllRefuseWhatOneCannotDo) {
  inRanks(3, [] {
    EXPECT_ERROR(MeshRunner(lookupJob(mpi::rank() == 2 ? 12 : 6)),
                 "ranks 0 and 2 differ in their model, batch or settings");
    MeshJob job = lookupJob();
    if (mpi::rank() == 1)
      job.devices[0].backendName = "Abacus";
    EXPECT_ERROR(MeshRunner{job}, "rank 1: there is no backend \"Abacus\"");
    MeshRunner runner(lookupJob());
    EXPECT_ERROR(runner.run(0, lookupInputs(7)), mpi::rank() == 2 ? "Gather" : "has given up");
  });
}

TEST_F(MeshOfRanks, EndsWhenOneExitsBeforeTheStart) {
  if (mpi::wasLaunched()) {
    if (mpi::rank() == 1)
      std::exit(3);
    MeshRunner runner(lookupJob());
  } else {
    EXPECT_EQ(runAsRanks(3).status, 3);
  }
}

} // namespace
} // namespace ingot
