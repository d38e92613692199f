#include "BundleTest.h"
#include "CPU/CpuBackend.h"
#include "Ops/Arrays.h"
#include "Tensor/Elements.h"

namespace ingot {
namespace {

using enum ElemKind;
using testing::HasSubstr;

/// With room to misalign each area.
constexpr const char *areas = R"(#include "net.h"
static uint8_t constants[NET_CONSTANT_MEM_SIZE + 64] GLOW_MEM_ALIGN(NET_MEM_ALIGN);
static uint8_t mutables[NET_MUTABLE_MEM_SIZE + 64] GLOW_MEM_ALIGN(NET_MEM_ALIGN);
static uint8_t activations[NET_ACTIVATIONS_MEM_SIZE + 64] GLOW_MEM_ALIGN(NET_MEM_ALIGN);
static void load(const char *path, uint8_t *target, size_t bytes) {
  FILE *file = fopen(path, "rb");
  memset(target, 0, bytes);
  if (!file || fread(target, 1, bytes, file) == 0)
    exit(9);
  fclose(file);
}
)";

class CProgram : public BundleTest {
protected:
  void write(Function function, const BundleOptions &options = {},
             const CompilationContext &context = {}) const {
    compileBundle(std::move(function), options, context).write(folder.path());
  }
};

TEST_F(CProgram, GlowsStaticApiLinksStatically) {
  save("net.ingot", dense());
  compile(
      "-model=net.ingot -emit-bundle=. -backend=CPU -bundle-api=static -relocation-model=static");
  EXPECT_EQ(shell("nm -u net.o").out, "");
  buildProgram(R"(#include "net.h"
GLOW_MEM_ALIGN(NET_MEM_ALIGN)
uint8_t constantWeight[NET_CONSTANT_MEM_SIZE] = {
#include "net.weights.txt"
};
GLOW_MEM_ALIGN(NET_MEM_ALIGN)
uint8_t mutableWeight[NET_MUTABLE_MEM_SIZE];
GLOW_MEM_ALIGN(NET_MEM_ALIGN)
uint8_t activations[NET_ACTIVATIONS_MEM_SIZE];
uint8_t *input = GLOW_GET_ADDR(mutableWeight, NET_x);)",
               R"(float x[] = {1, 10}, y[3];
memcpy(input, x, sizeof x);
if (net(constantWeight, mutableWeight, activations) != GLOW_SUCCESS) return 1;
memcpy(y, GLOW_GET_ADDR(mutableWeight, NET_y), sizeof y);
printf("%g %g %g", y[0], y[1], y[2]);)",
               "-static net.o");
  EXPECT_EQ(shell("./a.out").out, "41 52 0");
}

TEST_F(CProgram, GlowsDynamicApiWorksInCAndCpp) {
  save("m.ingot", dense());
  compile("-m m.ingot -emit-bundle=. -bundle-api=dynamic -network-name=net -main-entry-name=infer");
  buildProgram("#include \"net.h\"\nint posix_memalign(void **, size_t, size_t);",
               R"(const BundleConfig *config = &net_config;
const SymbolTableEntry *x = &config->symbolTable[0], *y = &config->symbolTable[1];
void *constants, *mutables, *activations;
float *floats;
if (posix_memalign(&constants, config->alignment, config->constantWeightVarsMemSize) ||
    posix_memalign(&mutables, config->alignment, config->mutableWeightVarsMemSize) ||
    posix_memalign(&activations, config->alignment, config->activationsMemSize) ||
    !fread(constants, config->constantWeightVarsMemSize, 1, fopen("net.weights.bin", "rb")))
  return 1;
floats = (float *)mutables;
floats[x->offset / 4] = 1;
floats[x->offset / 4 + 1] = 10;
printf("%d ", infer((uint8_t *)constants, (uint8_t *)mutables, (uint8_t *)activations));
printf("%d %s %d %s %d %d %g", (int)config->numSymbols, x->name, (int)x->size, y->name,
       (int)y->size, y->kind, floats[y->offset / 4 + 1]);)");
  EXPECT_EQ(shell("./a.out").out, "0 2 x 2 y 3 1 52");
  EXPECT_EQ(shell("grep -v '^int posix' program.c >p.cpp && c++ p.cpp net.o && ./a.out").out,
            "0 2 x 2 y 3 1 52");
}

TEST_F(CProgram, BothEntriesGiveTheBitsOfTheJitAtEveryPrecision) {
  Function function = convolutional();
  Random random(2);
  Tensors inputs = randomInputs(random, function);
  folder.write("x", bytesOf(inputs.at("x")));
  for (const PrecisionConfig &precision : std::vector<PrecisionConfig>{
           {F32}, {F16}, {BF16}, {.profile = profileOn(function, inputs)}}) {
    write(function, {}, {precision});
    EXPECT_EQ(shell("nm -u net.o").out, "");
    buildProgram(std::string(areas) + R"(#include <omp.h>
static uint8_t scratch[3 * NET_SCRATCH_MEM_SIZE] GLOW_MEM_ALIGN(NET_MEM_ALIGN);
static void parallelFor(void *most, size_t count, IngotTask task, void *job) {
  if (count > *(size_t *)most) *(size_t *)most = count;
#pragma omp parallel for num_threads(3) schedule(dynamic)
  for (size_t index = 0; index < count; ++index)
    task(job, index, omp_get_thread_num());
})",
                 R"(size_t most = 0;
load("net.weights.bin", constants, NET_CONSTANT_MEM_SIZE);
for (int isParallel = 0; isParallel < 2; ++isParallel) {
  memset(mutables, 0xff, sizeof mutables);
  memset(activations, 0xff, sizeof activations);
  memset(scratch, 0xff, sizeof scratch);
  load("x", mutables + NET_x, 2 * 30 * 30 * 3 * 4);
  if (isParallel ? net_parallel(constants, mutables, activations, parallelFor, &most, scratch, 3)
                 : net(constants, mutables, activations))
    return 1;
  fwrite(mutables + NET_y, 4, 2 * 24, stdout);
}
if (most < 3 || activations[NET_ACTIVATIONS_MEM_SIZE] != 0xff) return 2;)",
                 "-fopenmp net.o");
    std::string expected(bytesOf(
        compileAndRun(function, *makeCpuBackend({}, {}), inputs, precision).outputs.at("y")));
    Result result = shell("./a.out");
    EXPECT_EQ(result.status, 0);
    EXPECT_EQ(result.out, expected + expected);
  }
}

TEST_F(CProgram, TwoBundlesLinkIntoOneProgram) {
  write(dense(100), {.networkName = "entry", .api = BundleApi::Dynamic});
  write(dense());
  buildProgram(std::string(areas) + "#include \"entry.h\"", R"(float *floats = (float *)mutables;
floats[0] = 1;
load("net.weights.bin", constants, NET_CONSTANT_MEM_SIZE);
printf("%d ", net(constants, mutables, activations));
printf("%g ", floats[NET_y / 4]);
load("entry.weights.bin", constants, entry_config.constantWeightVarsMemSize);
printf("%d ", entry(constants, mutables, activations));
printf("%g", floats[NET_y / 4]);)",
               "net.o entry.o");
  EXPECT_EQ(shell("./a.out").out, "0 1 0 101");
}

TEST_F(CProgram, AnyNamesGiveDistinctMacrosAndStayText) {
  Function function("net");
  Builder b(function);
  std::vector<std::string> names = {"a.b", "a_b", "a/b", "7", "MEM_ALIGN", "*/ ?\?/\n\"\\ %s \xff"};
  Value sum = b.scalar(F32, 0);
  for (double weight = 1; const std::string &name : names)
    sum = sum + b.input(name, {F32, {1}}) * b.scalar(F32, std::exchange(weight, 10 * weight));
  b.output("out:0", sum);
  Random random(1);
  write(function, {.checkInputs = randomInputs(random, function)});
  EXPECT_EQ(shell("cc -std=c99 -Wall -Werror main.c net.o && ./a.out").out,
            "out:0: matches\nPASSED\n");
  buildProgram(areas,
               R"(int offsets[] = {NET_a_b__1, NET_a_b, NET_a_b__2, NET_A7, NET_MEM_ALIGN__1};
for (int index = 0; index < 5; ++index)
  *(float *)(mutables + offsets[index]) = index + 1;
load("net.weights.bin", constants, NET_CONSTANT_MEM_SIZE);
net(constants, mutables, activations);
printf("%g", *(float *)(mutables + NET_out_0));)");
  EXPECT_EQ(shell("./a.out").out, "54321");

  write(function, {.api = BundleApi::Dynamic});
  buildProgram("#include \"net.h\"",
               R"(for (uint64_t index = 0; index < net_config.numSymbols; ++index)
  printf("<%s %d>", net_config.symbolTable[index].name, (int)net_config.symbolTable[index].offset);)");
  EXPECT_THAT(shell("./a.out").out,
              testing::AllOf(HasSubstr("<a_b__1 0>"), HasSubstr("<a.b 0>"), HasSubstr("<a_b 64>"),
                             HasSubstr("<" + names.back() + " 320>")));
}

TEST_F(CProgram, MistakesGiveErrorCodes) {
  write(dense(1), {.networkName = "other"});
  write(dense());
  buildProgram(std::string(areas) + R"(
static void withWrongWorker(void *pool, size_t count, IngotTask task, void *job) {
  (void)pool;
  task(job, count - 1, 1);
}
#define EXPECT(call, code) if (call != INGOT_BUNDLE_##code) printf("line %d ", __LINE__))",
               R"(EXPECT(net(constants, mutables, activations), WRONG_WEIGHTS);
load("other.weights.bin", constants, NET_CONSTANT_MEM_SIZE);
EXPECT(net(constants, mutables, activations), WRONG_WEIGHTS);
load("net.weights.bin", constants, NET_CONSTANT_MEM_SIZE);
EXPECT(net(constants, mutables, activations), SUCCESS);
EXPECT(net(constants + 32, mutables, activations), BAD_BUFFER);
EXPECT(net(constants, mutables + 4, activations), BAD_BUFFER);
EXPECT(net(constants, mutables, activations + 1), BAD_BUFFER);
EXPECT(net(constants, mutables, NULL), BAD_BUFFER);
EXPECT(net_parallel(constants, mutables, activations, withWrongWorker, NULL, NULL, 1), BAD_BUFFER);
EXPECT(net_parallel(constants, mutables, activations, NULL, NULL, activations, 1), BAD_POOL);
EXPECT(net_parallel(constants, mutables, activations, withWrongWorker, NULL, activations, 1), BAD_POOL);
constants[8] = 99;
EXPECT(net(constants, mutables, activations), UNKNOWN_VERSION);
memset(constants, 0, sizeof constants);
load("net.weights.bin", constants, NET_CONSTANT_MEM_SIZE - 64);
EXPECT(net(constants, mutables, activations), WRONG_WEIGHTS);
printf("done");)");
  EXPECT_EQ(shell("./a.out").out, "done");
}

TEST_F(CProgram, AnIndexOutOfRangeGivesAnErrorCodeAndTheFloatModeComesBack) {
  Function function("net");
  Builder b(function);
  Value table = b.constant(Tensor::fromValues({F32, {3}}, {5, 6, 7}));
  b.output("y", gather(table, b.input("i", {I32, {1}}), 0));
  write(function);
  buildProgram(areas, R"(volatile float tiny = 1e-39f;
load("net.weights.bin", constants, NET_CONSTANT_MEM_SIZE);
*(int *)(mutables + NET_i) = 3;
printf("%d ", net(constants, mutables, activations) == INGOT_BUNDLE_BAD_INPUT);
*(int *)(mutables + NET_i) = 2;
printf("%d ", net(constants, mutables, activations));
printf("%g %d", *(float *)(mutables + NET_y), tiny * 2 > 0);)");
  EXPECT_EQ(shell("./a.out").out, "1 0 7 1");
}

TEST_F(CProgram, TheCheckProgramFindsDamage) {
  save("net.ingot", convolutional());
  for (std::string flags : {"", "-bundle-api=dynamic -convert-to-fp16"}) {
    compile("-m net.ingot -emit-bundle=. -emit-main " + flags);
    EXPECT_EQ(shell("cc -std=c99 -Wall -Wextra -Werror main.c net.o && ./a.out").status, 0);
    std::string weights = readFile(folder / "net.weights.bin");
    std::fill_n(&weights[weights.size() / 4], weights.size() / 2, 0x3c);
    Result result = shell("./a.out " + folder.write("damaged", weights));
    EXPECT_EQ(result.status, 1);
    EXPECT_EQ(result.out, "y: DIFFERS\nFAILED\n");
  }
}

TEST_F(CProgram, TransformsComplexPorts) {
  Function function("net");
  Builder b(function);
  b.output("y", b.fft(b.input("z", {Complex64, {3, 37}}), {0, 1}));
  save("net.ingot", function);
  compile("-m net.ingot -emit-bundle=. -emit-main");
  EXPECT_EQ(shell("nm -u net.o").out, "");
  EXPECT_THAT(shell("cc main.c net.o && ./a.out").out, HasSubstr("PASSED"));
}

TEST_F(CProgram, TheCheckProgramKnowsItsOwnBuild) {
  save("net.ingot", dense());
  compile("-m net.ingot -emit-bundle=. -emit-main -target=$(uname -m)");
  EXPECT_EQ(shell("cc main.c net.o && ./a.out").status, 0);
  write(convolutional());
  EXPECT_THAT(shell("cc main.c net.o && ./a.out").out, HasSubstr("from another build"));
}

TEST_F(CProgram, AnX86BundleChoosesItsInstructionsWhenItRuns) {
  if (shell("uname -m").out != "x86_64\n" || shell("command -v qemu-x86_64").status != 0)
    GTEST_SKIP() << "needs qemu-x86_64, on x86-64";
  save("net.ingot", convolutional());
  auto runOn = [&](const std::string &processor) {
    return shell("cc main.c net.o && qemu-x86_64 -d in_asm -D log -cpu " + processor + " a.out")
        .out;
  };
  // Of the driver's functions, only the kernels have a digest in their names.
  auto kernelsRun = [&] { return shell("grep -o 'ingot_[0-9a-f]\\{32\\}' log | sort -u").out; };
  compile("-m net.ingot -emit-bundle=. -emit-main -mcpu=x86-64-v3,sapphirerapids");
  EXPECT_THAT(runOn("Nehalem"), HasSubstr("error 4"));
  EXPECT_THAT(runOn("Haswell,-xsave"), HasSubstr("error 4"));
  EXPECT_THAT(runOn("Haswell"), HasSubstr("PASSED"));
  std::string withAvx2 = kernelsRun();
  EXPECT_NE(withAvx2, "");

  compile("-m net.ingot -emit-bundle=. -emit-main -mcpu=x86-64,x86-64-v4,x86-64-v3");
  EXPECT_THAT(runOn("Haswell"), HasSubstr("PASSED"));
  EXPECT_EQ(kernelsRun(), withAvx2);
  EXPECT_THAT(runOn("qemu64"), HasSubstr("PASSED"));
  EXPECT_NE(kernelsRun(), withAvx2);
}

} // namespace
} // namespace ingot
