// Bundles for Arm, run under QEMU and compared with the Interpreter.
#include "Bundle/Bundle.h"
#include "CPU/Conv/PackedConv.h"
#include "CPU/CpuBackend.h"
#include "Compiler/Compile.h"
#include "IR/Graph.h"
#include "Interpreter/Interpreter.h"
#include "Ops/Arrays.h"
#include "OtherTargets/Models.h"
#include "Tensor/Elements.h"
#include "tools/ToolTest.h"

#include <cstring>
#include <regex>
#include <sstream>

namespace ingot {
namespace {

using enum ElemKind;
using testing::Contains;
using testing::ContainsRegex;
using testing::HasSubstr;
using testing::StartsWith;

/// Takes the inputs from files, and leaves the outputs in files. Its status is the bundle's. On a
/// Cortex-M it also notes how much of the stack the bundle has written.
constexpr std::string_view programText = R"(#include "net.h"
#include <stdio.h>
static const uint8_t constants[NET_CONSTANT_MEM_SIZE] GLOW_MEM_ALIGN(64) = {{
#include "net.weights.txt"
}};
static uint8_t mutables[NET_MUTABLE_MEM_SIZE] GLOW_MEM_ALIGN(64);
static uint8_t activations[NET_ACTIVATIONS_MEM_SIZE] GLOW_MEM_ALIGN(64);
#define MOVE(call, mode, name, bytes) \
  {{ FILE *file = fopen(#name, mode); call(mutables + NET_##name, 1, bytes, file); fclose(file); }}
int main(int argc, char **argv) {{
  {}
#ifdef __thumb__
  volatile uint8_t *top;
  __asm__("mov %0, sp" : "=r"(top));
  int depth = 3000;
  for (int below = 1; below <= depth; ++below)
    top[-below] = 0x5a;
#endif
  int status = net((uint8_t *)constants, mutables, activations);
#ifdef __thumb__
  while (top[-depth] == 0x5a)
    --depth;
  FILE *note = fopen("stack", "w");
  fprintf(note, "%d", depth);
  fclose(note);
#endif
  {}
  return status;
}}
)";

struct Machine {
  /// The flags of model-compiler.
  std::string target, mcpu, floatAbi;
  std::string instructionSet;
  /// A pattern for the instruction that multiplies int8.
  std::string product;
  /// QEMU's name, where that is not `mcpu`.
  std::string emulated;

  bool isCortexM() const { return !target.starts_with("aarch64"); }
};

const std::string linuxTriple = "aarch64-linux-gnu";
const Machine neon{linuxTriple, "cortex-a53", "", "NEON", R"(smlal2?\s.*\.h\[7\])"};
const Machine dotprod{linuxTriple, "neoverse-n1", "", "NEON dotprod", R"(sdot\s.*\.4b\[3\])"};
const Machine i8mm{linuxTriple, "neoverse-v1", "", "NEON i8mm", R"(sudot\s.*\.4b\[3\])", "max"};
const Machine m0{"arm", "cortex-m0", "", "Thumb", "muls"};
const Machine m3{"thumbv7m-none-eabi", "cortex-m3", "soft", "Thumb", "mla"};
const Machine m4{"thumbv7em-none-eabi", "cortex-m4", "hard", "Thumb DSP FPU", "smlad"};
const Machine m4Soft{"thumbv7em-none-eabi", "cortex-m4", "soft", "Thumb DSP", "smlad"};
const Machine m7{"arm", "cortex-m7", "hard", "Thumb DSP FPU", "smlad"};
const Machine m33{"arm", "cortex-m33", "softfp", "Thumb DSP FPU", "smlad"};
const Machine m55{"arm", "cortex-m55", "hard", "Thumb DSP FPU", "smlad"};

class OtherTargets : public ToolTest {
protected:
  OtherTargets() : ToolTest("model-compiler") {}

  void SetUp() override {
    for (const char *tool :
         {"aarch64-linux-gnu-gcc", "qemu-aarch64", "arm-none-eabi-gcc", "qemu-system-arm", "make"})
      if (statusOf(fmt::format("command -v {}", tool)) != 0)
        GTEST_SKIP() << tool << " is not installed";
  }

  /// Leaves what was printed in `printed`.
  int statusOf(const std::string &command) {
    Result result = shell(command);
    printed = result.out + result.err;
    return result.status;
  }

  /// With the Makefile of the example.
  int make(const Machine &machine, const std::string &arguments) {
    return statusOf(
        fmt::format("PATH='" TOOL_FOLDER "':$PATH make -s -f '{}' CPU={} FLOAT_ABI={} {}",
                    std::filesystem::absolute("../examples/cortex-m/Makefile").string(),
                    machine.mcpu, machine.floatAbi.empty() ? "soft" : machine.floatAbi, arguments));
  }

  void compile(const Function &function, const Machine &machine,
               const PrecisionConfig &precision = {}) {
    std::ostringstream stream;
    bundle = compileBundle(
        function,
        {.emitsWeightsText = true, .target = machine.target, .floatAbi = machine.floatAbi},
        {.precisionConfig = precision, .cpu = {machine.mcpu}, .dump = {.assembly = &stream}});
    assembly = stream.str();
    bundle.write(folder.path());
  }

  /// Links and runs what was compiled last.
  int execute(const Function &function, const Machine &machine, const Tensors &inputs) {
    std::string reads, writes;
    for (const auto &[name, tensor] : inputs) {
      folder.write(name, bytesOf(tensor));
      reads += fmt::format("MOVE(fread, \"rb\", {}, {})", name, tensor.type().bytes());
    }
    for (const auto &[name, value] : function.outputs())
      writes += fmt::format("MOVE(fwrite, \"wb\", {}, {})", name, value.type().bytes());
    folder.write("main.c", fmt::format(programText, reads, writes));
    if (machine.isCortexM())
      return make(machine, "OUT=. --assume-old=net.o --always-make run");
    return statusOf("aarch64-linux-gnu-gcc -static main.c net.o -o net && qemu-aarch64 -cpu " +
                    (machine.emulated.empty() ? machine.mcpu : machine.emulated) + " net");
  }

  /// Outputs in 16 bits may be one rounding further off than `tolerance`.
  void expectRight(const Function &function, const Machine &machine, double tolerance,
                   const PrecisionConfig &precision = {}) {
    SCOPED_TRACE(machine.mcpu);
    Tensors inputs = seededInputs(function);
    compile(function, machine, precision);
    ASSERT_EQ(execute(function, machine, inputs), 0) << printed;
    EXPECT_EQ(printed, "");
    for (const auto &[name, expected] :
         compileAndRun(function, *makeInterpreter(), inputs, precision).outputs) {
      Tensor actual(expected.type());
      std::string bytes = readFile(folder / name);
      ASSERT_EQ(std::ssize(bytes), expected.type().bytes());
      std::memcpy(actual.data(), bytes.data(), bytes.size());
      if (tolerance == 0)
        EXPECT_TRUE(identical(actual, expected)) << name;
      else
        EXPECT_LE(relativeError(actual, expected), isHalf(expected.kind()) ? 4e-3 : tolerance)
            << name;
    }
  }

  static Tensors seededInputs(const Function &function) {
    Random random(1);
    return randomInputs(random, function);
  }

  /// The longest block of the assembly that branches to its own start and has `instruction`.
  std::string innerLoop(const std::string &instruction) const {
    std::string longest;
    for (size_t start = 0; (start = assembly.find("\n.LBB", start)) != std::string::npos; ++start) {
      std::string block = assembly.substr(start + 1, assembly.find("\n.L", start + 1) - start);
      size_t end = block.find('\t' + block.substr(0, block.find(':')) + '\n');
      if (end != std::string::npos && end > longest.size() && block.find(instruction) < end)
        longest = block.substr(0, end);
    }
    return longest;
  }

  Bundle bundle;
  std::string assembly, printed;
};

std::vector<std::string> methodsFor(const Function &function, const Machine &machine) {
  cpu::Target target = cpu::describeTarget({machine.mcpu}, cpu::Platform{.triple = machine.target});
  Program program =
      lower(function, *makeCpuBackend(target, {.kernels = CpuKernels::Generated}, {}), {});
  std::vector<std::string> methods;
  for (const auto &call : program.calls)
    if (const auto *conv = call.group.anchor ? call.group.anchor->as<cpu::PackedConv>() : nullptr)
      methods.push_back(conv->method);
  return methods;
}

TEST_F(OtherTargets, Int8ProductsAreExactWithEachInstruction) {
  for (const Machine &machine : {neon, dotprod, i8mm, m0, m4}) {
    expectRight(productsIn(U8), machine, 0);
    EXPECT_THAT(bundle.instructionSets, testing::ElementsAre(machine.instructionSet));
    EXPECT_TRUE(std::regex_search(assembly, std::regex(machine.product))) << machine.product;
  }
  EXPECT_THAT(methodsFor(productsIn(U8), neon), Contains(StartsWith("winograd")));
}

TEST_F(OtherTargets, FloatProductsAreRight) {
  for (const Machine &machine : {neon, m3, m7})
    expectRight(productsIn(F32), machine, 2e-6);
  EXPECT_THAT(methodsFor(productsIn(F32), neon), Contains("depthwise"));
}

TEST_F(OtherTargets, NeonHasEachMethod) {
  expectRight(specialProducts(), neon, 1e-5);
  for (const char *method : {"winograd", "strassen", "sparse"})
    EXPECT_THAT(methodsFor(specialProducts(), neon), Contains(StartsWith(method)));
}

TEST_F(OtherTargets, OtherKernelsNeedNoLibrary) {
  for (const Machine &machine : {neon, m0, m4, m55}) {
    expectRight(approximateKernels(), machine, 1e-6);
    expectRight(exactKernels(), machine, 0);
  }
}

TEST_F(OtherTargets, NeonTilesStayInRegisters) {
  for (const auto &[machine, kind, instruction] : {std::tuple(neon, F32, "fmla"),
                                                   {neon, U8, "smlal"},
                                                   {dotprod, U8, "sdot"},
                                                   {i8mm, U8, "sudot"}}) {
    Function function("net");
    Builder b(function);
    Random random(1);
    b.output("y", b.matmul(b.input("x", {kind, {240, 256}}),
                           b.constant(randomTensor(random, {kind == U8 ? I8 : kind, {256, 64}}))));
    compile(function, machine);
    std::string loop = innerLoop(instruction);
    std::regex byLane(instruction + std::string(R"(.*\[\d\])"));
    auto products = std::distance(std::sregex_iterator(loop.begin(), loop.end(), byLane), {});
    EXPECT_GE(products, 96) << loop;
    EXPECT_GE(products, std::ranges::count(loop, '\n') * 7 / 10) << loop;
    EXPECT_THAT(loop, testing::Not(ContainsRegex("\\[sp|dup|mov\\sv")));
  }
}

TEST_F(OtherTargets, AnAArch64BundleAsksTheProcessor) {
  Function function("net");
  Builder b(function);
  Random random(1);
  b.output("y",
           b.matmul(b.input("x", {U8, {5, 32}}), b.constant(randomTensor(random, {I8, {32, 8}}))));
  constexpr int unsupportedProcessor = 4;
  for (const auto &[wanted, older] : {std::pair(dotprod, neon), {i8mm, dotprod}}) {
    compile(function, wanted);
    EXPECT_EQ(execute(function, older, seededInputs(function)), unsupportedProcessor) << printed;
  }
  for (const char *processor : {"cortex-a53", "neoverse-n1", "max"}) {
    expectRight(
        function,
        {.target = linuxTriple, .mcpu = "cortex-a53,neoverse-v1,cortex-a76", .emulated = processor},
        0);
    EXPECT_THAT(bundle.instructionSets, testing::ElementsAre("NEON i8mm", "NEON dotprod", "NEON"));
  }
}

TEST_F(OtherTargets, AQuantizedClassifierIsExactAndFitsAMicrocontroller) {
  Function function = smallClassifier();
  PrecisionConfig precision{.profile = profileOn(function, seededInputs(function)),
                            .assertAllNodesQuantized = true};
  expectRight(function, dotprod, 0, precision);
  constexpr int64_t weights = 27 * 16 + 9 * 16 + 16 * 32 + 9 * 32 + 32 * 64 + 9 * 64 * 64 + 5760;
  for (const Machine &machine : {m3, m4Soft, m7, m33}) {
    expectRight(function, machine, 0, precision);
    EXPECT_THAT(bundle.instructionSets, testing::ElementsAre(machine.instructionSet));
    EXPECT_LT(bundle.sizes.constants, weights * 11 / 10);
    EXPECT_LT(bundle.sizes.activations, 20 << 10);
    EXPECT_LT(bundle.files.at("net.o").size(), 16 << 10);
    int64_t helpers = machine.floatAbi == "soft" ? 64 : 0;
    EXPECT_LE(std::stoi(readFile(folder / "stack")), bundle.stackBytes.value_or(0) + helpers);
    EXPECT_LT(bundle.stackBytes, 1024);
  }
}

TEST_F(OtherTargets, AnIndexBeyond32BitsIsOutOfRange) {
  Function function("net");
  Builder b(function);
  b.output("y", gather(b.input("x", {F32, {3}}), b.input("index", {I64, {1}}), 0));
  compile(function, m4);
  Tensors inputs = seededInputs(function);
  inputs["index"] = Tensor::fromValues({I64, {1}}, {0x1p32 + 1});
  execute(function, m4, inputs);
  EXPECT_THAT(printed, HasSubstr("Error 5"));
}

TEST_F(OtherTargets, TheCortexMExamplePasses) {
  for (const Machine &machine : {m0, m7}) {
    EXPECT_EQ(make(machine, "run"), 0) << printed;
    EXPECT_THAT(printed, testing::EndsWith("directions: matches\nPASSED\n"));
  }
}

TEST_F(OtherTargets, WrongFlagsAreOneLineErrors) {
  for (const auto &[flags, text] : std::initializer_list<std::pair<std::string, std::string>>{
           {"arm", "only Cortex-M"},
           {"armv7-linux-gnueabihf", "only Cortex-M"},
           {"arm -mcpu=cortex-a7", "only Cortex-M"},
           {"arm -mcpu=cortex-m9", "no processor"},
           {"arm -mcpu=cortex-m4,cortex-m7", "one processor"},
           {"thumbv6m-none-eabi -mcpu=cortex-m4", "is no thumbv6m"},
           {"arm -mcpu=cortex-m3 -float-abi=hard", "needs an FPU"},
           {"arm -mcpu=cortex-m4 -mattr=-thumb-mode", "but not -thumb-mode"},
           {"arm -mcpu=cortex-m0 -mattr=+dsp", "no DSP"},
           {"arm -mcpu=cortex-m4 -mabi=apcs", "no ABI"},
           {"aarch64-linux-gnu -mcpu=cortex-m4", "no processor"},
           {"aarch64-linux-gnu -mattr=-neon", "baseline"},
           {"aarch64-linux-gnu -mattr=+avx2", "no processor feature"},
           {"aarch64-linux-gnu -float-abi=soft", "no ABI"},
           {"aarch64_be-linux-gnu", "not supported"}})
    expectOneLineError(
        "-emit-bundle=out -model=" + fixture("fixed_means.onnx") + "-target=" + flags, text);
}

} // namespace
} // namespace ingot
