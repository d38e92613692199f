// Fourier transforms on meshes, through the public API.
#include "ingot/Mesh.h"

#include "Support/Arithmetic.h"
#include "Tensor/Pairs.h"
#include "Testing/Expectations.h"
#include "Testing/Networks.h"
#include "Testing/Ranks.h"
#include "Testing/Spectra.h"
#include "Transforms/Complex.h"

namespace ingot {
namespace {

using enum ElemKind;
using testing::Each;
using testing::Field;

constexpr const char *slabs = "nx:b1,tny:b1";
constexpr const char *pencils = "nx:b1,ny:b2,tny:b1,tnz:b2";

MeshConfig configFor(const std::string &shape, const std::string &layout, unsigned chunks = 1) {
  return {.shape = shape,
          .layout = layout,
          .dimensions = {{"field", {"batch", "nx", "ny", "nz"}},
                         {"spectrum", {"batch", "tnx", "tny", "tnz"}}},
          .usesMpi = true,
          .exchangeChunks = chunks};
}

Function roundTrip(const Shape &shape, bool givesSpectrum = true, ElemKind kind = Complex64) {
  Function function("f");
  Builder b(function);
  Value field = b.cast(b.input("field", {kind, shape}), Complex64);
  Value spectrum = b.name("spectrum", b.fft(field, {1, 2, 3}));
  if (givesSpectrum)
    b.output("spectrum", spectrum);
  b.output("field", b.cast(b.inverseFft(spectrum, {1, 2, 3}), kind));
  return function;
}

Tensor cutOut(const Tensor &whole, const MeshProgram::Part &part) {
  Tensor tensor(part.type);
  int64_t width = part.type.bytes() / part.type.size();
  Index strides = stridesOf(whole.shape());
  for (int64_t at = 0; at < tensor.size(); ++at)
    std::copy_n(whole.data() + width * (dot(unflatten(at, tensor.shape()), strides) +
                                        dot(part.first, strides)),
                width, tensor.data() + width * at);
  return tensor;
}

Tensor spectrumByDefinition(const Tensor &field) {
  Tensor pairs = reinterpret(field);
  for (size_t axis : {1, 2, 3})
    pairs = Tensor::fromValues(pairs.type(), directSums(pairs, axis, false));
  return reinterpret(pairs);
}

/// Runs twice, and expects the parts of `outputs`. An output lies where the input of its name does.
std::vector<ExecutionContext> expectOutputs(MeshProgram &program, const Tensors &inputs,
                                            const Tensors &outputs) {
  std::vector<ExecutionContext> contexts(program.deviceCount(), {.recordKernelTimes = true});
  for (int run = 0; run < 2; ++run) {
    for (size_t device = 0; device < contexts.size(); ++device) {
      for (const auto &[name, whole] : inputs) {
        contexts[device].inputs[name] = cutOut(whole, program.partOf(name, device));
        if (outputs.contains(name))
          contexts[device].outputs[name] = contexts[device].inputs[name];
      }
    }
    program.run(contexts);
    for (size_t device = 0; device < contexts.size(); ++device)
      for (const auto &[name, whole] : outputs)
        EXPECT_LT(normOfError(asReal(contexts[device].outputs.at(name)),
                              asReal(cutOut(whole, program.partOf(name, device))).toValues()),
                  1e-6)
            << name << " on device " << device;
  }
  return contexts;
}

/// Returns the plan, which it holds to the bytes that were sent.
std::vector<MeshCost> expectRoundTrip(const Shape &shape, const MeshConfig &config) {
  SCOPED_TRACE(fmt::format("{} on {} as {} in {}", toString(shape), config.shape, config.layout,
                           config.exchangeChunks));
  Random random(3);
  Tensor field = randomTensor(random, {Complex64, shape});
  MeshProgram program(roundTrip(shape), config);
  expectOutputs(program, {{"field", field}},
                {{"field", field}, {"spectrum", spectrumByDefinition(field)}});
  std::vector<MeshCost> costs = planMesh(roundTrip(shape), config);
  for (size_t device = 0; device < program.deviceCount(); ++device)
    EXPECT_EQ(program.bytesSent(device),
              2 * costs[mpi::rank() * program.deviceCount() + device].bytesSent);
  return costs;
}

MeshConfig on(const std::string &backend, size_t devices, MeshConfig config) {
  config.devices.assign(devices, {backend});
  return config;
}

auto haveAllToAlls(int64_t count) { return Each(Field(&MeshCost::allToAlls, count)); }

TEST(MeshProgram, EverySlabTakesOneExchangeEachWay) {
  for (const std::string from : {"nx", "ny", "nz"}) {
    for (const std::string to : {"tnx", "tny", "tnz"}) {
      for (unsigned chunks : {1, 2}) {
        MeshConfig config = configFor("b1:3", fmt::format("{}:b1,{}:b1", from, to), chunks);
        // A spectrum that is split like the field has to move once more.
        EXPECT_THAT(expectRoundTrip({1, 7, 8, 11}, on("Interpreter", 3, config)),
                    haveAllToAlls(to.ends_with(from) ? 3 : 2));
      }
    }
  }
}

TEST(MeshProgram, PencilsTakeTwo) {
  for (const char *layout : {pencils, "ny:b1,nz:b2,tnx:b1,tny:b2", "nx:b2,nz:b1,tny:b1,tnz:b2"})
    for (unsigned chunks : {1, 3})
      EXPECT_THAT(expectRoundTrip({2, 10, 7, 9},
                                  on("Interpreter", 6, configFor("b1:3,b2:2", layout, chunks))),
                  haveAllToAlls(4));
}

TEST(MeshProgram, RandomLayoutsGiveTheSpectrum) {
  Random random(8);
  for (int trial = 0; trial < 60; ++trial) {
    Shape shape, sizes = {random.integer(1, 3), random.integer(2, 3)};
    for (int axis = 0; axis < 4; ++axis)
      shape.push_back(random.integer(3, axis == 0 ? 5 : 9));
    int64_t batchAxis = random.integer(0, 4);
    std::string layout = batchAxis < 2 ? fmt::format("batch:b{},", batchAxis) : "";
    for (const char *prefix : {"n", "tn"}) {
      int64_t first = random.integer(0, 2);
      Shape picks = {first, (first + random.integer(1, 2)) % 3};
      for (int64_t axis : {0, 1})
        if (axis != batchAxis && random.integer(0, 9) > 0)
          layout += fmt::format("{}{}:b{},", prefix, "xyz"[picks[axis]], axis);
    }
    MeshConfig config = configFor(fmt::format("b0:{},b1:{}", sizes[0], sizes[1]), layout,
                                  static_cast<unsigned>(random.integer(1, 4)));
    expectRoundTrip(shape, on("Interpreter", product(sizes), config));
  }
}

TEST(MeshProgram, GeneratedKernelsRunInChunks) {
  EXPECT_THAT(expectRoundTrip({2, 9, 37, 20}, configFor("b1:2", slabs, 3)), haveAllToAlls(2));
  EXPECT_THAT(expectRoundTrip({1, 8, 6, 10}, configFor("b1:2,b2:2", pencils, 2)), haveAllToAlls(4));
  EXPECT_THAT(expectRoundTrip({3, 4, 5, 6}, configFor("b1:2", "batch:b1")), haveAllToAlls(0));
}

TEST(MeshProgram, GpusRunInChunksBesideProcessors) {
  try {
    listDevices("OpenCL");
  } catch (const Error &error) {
    GTEST_SKIP() << error.what();
  }
  MeshConfig config = configFor("b1:2", slabs, 3);
  config.devices = {{"OpenCL"}, {"CPU"}};
  expectRoundTrip({2, 7, 6, 8}, config);
}

TEST(MeshProgram, ChunksComeBackIntoTheRowsThatTheyLeft) {
  const Shape shape = {1, 48, 10, 9};
  Function function = roundTrip(shape, false);
  Random random(4);
  Tensors field = randomInputs(random, function);
  for (const char *layout : {"ny:b1,tnx:b1", "ny:b1,nz:b2,tnx:b1,tny:b2"}) {
    MeshConfig config = configFor("b1:3,b2:2", layout, 12);
    MeshProgram program(function, on("Interpreter", 6, config));
    expectOutputs(program, field, field);
    // The field and one temporary, where a second would make three.
    int64_t share =
        int64_t{512} * 512 * 512 * 8 / (std::string_view(layout).ends_with("b1") ? 3 : 6);
    EXPECT_THAT(planMesh(roundTrip({1, 512, 512, 512}, false), config),
                Each(Field(&MeshCost::memoryBytes, testing::Lt(2.9 * share))));
  }
}

TEST(MeshProgram, TemporariesBorrowTheFieldBetweenItsOldValueAndItsNew) {
  const Shape shape = {1, 16, 16, 16};
  Function function = roundTrip(shape, false);
  Random random(5);
  Tensors field = randomInputs(random, function);
  // The new value comes from a whole exchange, from a concatenation, in place, and in chunks.
  for (const char *layout : {"nx:b1,ny:b2,tnx:b1,tny:b2", "nz:b1,nx:b2,tnz:b1,tny:b2",
                             "ny:b1,nz:b2,tnz:b1,tnx:b2", "ny:b1,nz:b2,tnx:b1,tnz:b2"}) {
    SCOPED_TRACE(layout);
    EXPECT_THAT(planMesh(roundTrip({1, 256, 256, 256}, false), configFor("b1:4,b2:4", layout, 0)),
                Each(Field(&MeshCost::memoryBytes, testing::Lt(3 * (256 * 256 * 256 * 8 / 16)))));
    MeshConfig config = configFor("b1:2,b2:2", layout, 8);
    std::ostringstream schedule;
    config.compilation.dump.program = &schedule;
    MeshProgram program(function, config);
    EXPECT_NE(schedule.str().find(" in output 0"), std::string::npos);
    expectOutputs(program, field, field);
  }
}

TEST(MeshProgram, OneChunkTravelsWhileTheNextIsTransformed) {
  Function function = roundTrip({1, 8, 8, 16}, false, F32);
  Random random(1);
  Tensors field = randomInputs(random, function);
  MeshConfig config = configFor("b1:2", slabs, 2);
  std::ostringstream schedule;
  config.compilation.dump.program = &schedule;
  MeshProgram program(function, config);
  // No kernel but a transform runs: they do the casts, the scaling and the packing.
  std::string steps;
  for (const ExecutionContext &context : expectOutputs(program, field, field))
    for (const KernelTime &kernel : context.kernelTimes)
      steps += kernel.operators == "Exchange"                      ? 'e'
               : kernel.operators.find("Fft") != std::string::npos ? 'f'
                                                                   : '?';
  EXPECT_EQ(steps, "ffeffeffeeffff"
                   "ffeffeffeeffff");
  EXPECT_THAT(schedule.str(), testing::ContainsRegex(
                                  "Exchange[^\n]* alongside 2 steps.*Exchange[^\n]* alongside 2"));
}

TEST(MeshProgram, SolvesWithRealTransformsAndAFreeSpectrum) {
  Function function("f");
  Builder b(function);
  Value x = b.input("x", {F32, {9, 8, 10}});
  Value filter = b.input("filter", {Complex64, {9, 8, 6}});
  b.output("x", b.inverseRealFft(b.realFft(x, {0, 1, 2}) * filter, {0, 1, 2}, 10));
  Random random(2);
  Tensors inputs = randomInputs(random, function);
  Tensors expected = evaluateDirectly(splitComplex(function), inputs);
  for (const char *layout : {"nx:b1", "ny:b1", "nx:b1,ny:b2"}) {
    MeshConfig config{"b1:2,b2:2", layout, {{"x", {"nx", "ny", "nz"}}}, {}, false, 2};
    MeshProgram program(function, on("Interpreter", 4, config));
    expectOutputs(program, inputs, expected);
  }
}

TEST(PlanMesh, TheReferenceSizeNeedsNoMemory) {
  constexpr int64_t share = int64_t{128} * 512 * 512 * 512 * 8 / 32;
  Function function = roundTrip({128, 512, 512, 512}, false, F32);
  std::vector<MeshCost> costs = planMesh(function, configFor("b1:32", slabs, 0));
  ASSERT_EQ(costs.size(), 32);
  EXPECT_THAT(costs, haveAllToAlls(2));
  EXPECT_THAT(costs, Each(Field(&MeshCost::bytesSent, 2 * share / 32 * 31)));
  EXPECT_THAT(costs, Each(Field(&MeshCost::memoryBytes, testing::Lt(2 * share))));
  EXPECT_GT(planMesh(function, configFor("", ""))[0].memoryBytes, 32 * share);
}

TEST(PlanMesh, GathersOnlyWhereNoDimensionIsFree) {
  Function function = roundTrip({1, 512, 512, 512}, false, F32);
  for (const char *layout : {pencils, "nx:b1,ny:b2,tny:b1,tnx:b2", "nx:b1,ny:b2,tnx:b1,tny:b2",
                             "nz:b1,ny:b2,tnx:b1,tnz:b2"})
    EXPECT_THAT(planMesh(function, configFor("b1:4,b2:4", layout, 0)),
                Each(Field(&MeshCost::allGathers, 0)))
        << layout;
  EXPECT_THAT(planMesh(function, configFor("b1:4,b2:4", pencils, 0)),
              Each(Field(&MeshCost::memoryBytes, testing::Lt(2 * (512L * 512 * 512 * 8 / 16)))));
  EXPECT_THAT(planMesh(function, configFor("a:2,b:2,c:2", "nx:a,ny:b,nz:c,tnx:b,tny:c,tnz:a")),
              Each(Field(&MeshCost::allGathers, testing::Gt(0))));
}

TEST(PlanMesh, ReadsTextAsUsersTypeIt) {
  Function function = roundTrip({1, 8, 8, 8});
  std::vector<MeshCost> costs =
      planMesh(function, configFor(" b1 = 2; b2:2,\r\n", "NX:B1 ny : b2;tny=b1,,tnz:b2,nx:b1"));
  ASSERT_EQ(costs.size(), 4);
  EXPECT_THAT(costs, Each(Field(&MeshCost::bytesSent, 4 * 8 * 8 * 8 * 8 / 4 / 2)));
}

TEST(PlanMesh, NamesWhatIsWrong) {
  Function function = roundTrip({1, 8, 8, 8});
  auto plan = [&](const char *shape, const char *layout) {
    planMesh(function, configFor(shape, layout));
  };
  EXPECT_ERROR(plan("b1:2", "nw:b1"), "there is no dimension \"nw\", only batch, nx,");
  EXPECT_ERROR(plan("b1:2", "nx:b2"), "there is no mesh axis \"b2\", only b1");
  EXPECT_ERROR(plan("b1:2", "nx:b1,ny:b1"), "two dimensions of \"field\", \"nx\" and \"ny\"");
  EXPECT_ERROR(plan("b1:2,b2:2", "nx:b1,nx:b2"), "splits \"nx\" over both");
  EXPECT_ERROR(plan("b1:9", slabs), "\"nx\" of \"field\" has the size 8, too few for the 9");
  EXPECT_ERROR(plan("b1:2", "nx"), "a list of dimension:axis");
  EXPECT_ERROR(plan("b1:2:3", ""), "a list of axis:size");
  EXPECT_ERROR(plan("b1:2x", ""), "must be a positive number, not \"2x\"");
  EXPECT_ERROR(plan("b1:0", ""), "must be a positive number");
  EXPECT_ERROR(plan("b1:2,b1:2", ""), "two axes \"b1\"");
  EXPECT_ERROR(plan("b1:300,b2:300", ""), "more than 65536 devices");
  EXPECT_ERROR(planMesh(function, {.dimensions = {{"wave", {}}}}), "or value \"wave\"");
  EXPECT_ERROR(planMesh(function, {.dimensions = {{"field", {"n"}}}}), "has 1 names");
  EXPECT_ERROR(planMesh(function, on("TPU", 1, {})), "TPU");
}

TEST(MeshProgram, RefusesWrongPartsAndGoesOn) {
  Function function = roundTrip({1, 4, 4, 4}, false);
  MeshConfig config = on("Interpreter", 2, configFor("b1:2", slabs));
  EXPECT_ERROR(MeshProgram(function, on("Interpreter", 3, config)), "has 2 devices, and the job 3");
  MeshProgram program(function, config);
  std::vector<ExecutionContext> contexts(2);
  EXPECT_ERROR(program.run(std::span(contexts).first(1)), "a context for each");
  EXPECT_ERROR(program.run(contexts), "device 0 lacks its part of \"field\"");
  contexts[0].inputs["field"] = Tensor({Complex64, {1, 4, 4, 4}});
  EXPECT_ERROR(program.run(contexts), "must be complex64[1,2,4,4]");
  EXPECT_ERROR(program.partOf("spectrum", 0), "no input or output \"spectrum\"");
  EXPECT_ERROR(program.partOf("field", 2), "no device 2");
  Random random(4);
  Tensors field = randomInputs(random, function);
  expectOutputs(program, field, field);
}

using MeshProgramOnRanks = WithMpirun;

TEST_F(MeshProgramOnRanks, HoldsAnyRunOfDevices) {
  inRanks(2, [] {
    expectRoundTrip({2, 9, 7, 5}, configFor("b1:2", slabs, 3));
    // Three devices of this mesh make up no box.
    expectRoundTrip({2, 10, 7, 5}, on("Interpreter", 3, configFor("b1:3,b2:2", pencils, 3)));
  });
}

TEST_F(MeshProgramOnRanks, ARankWithAWrongPartEndsTheOthersWait) {
  inRanks(2, [] {
    MeshProgram program(roundTrip({1, 4, 4, 4}), on("Interpreter", 1, configFor("b1:2", slabs, 2)));
    std::vector<ExecutionContext> contexts(1);
    if (mpi::rank() == 0)
      contexts[0].inputs["field"] = Tensor(program.partOf("field", 0).type);
    EXPECT_ERROR(program.run(contexts), mpi::rank() == 0 ? "given up" : "lacks its part");
  });
}

} // namespace
} // namespace ingot
