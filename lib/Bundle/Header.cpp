#include "Bundle/Header.h"

#include "Bundle/CNames.h"
#include "Tensor/Kinds.h"

#include <llvm/ADT/StringRef.h>

namespace ingot::bundle {
namespace {

// Bundles of different releases meet in one program, so each block has its own guard and never
// changes. Anything new needs a new block.
constexpr std::string_view commonBlock = R"(#ifndef INGOT_BUNDLE_COMMON
#define INGOT_BUNDLE_COMMON

/* What the entries return. */
#define INGOT_BUNDLE_SUCCESS 0
#define INGOT_BUNDLE_BAD_BUFFER 1      /* An area is null or misaligned. */
#define INGOT_BUNDLE_WRONG_WEIGHTS 2   /* They are from another build, cut short, or not loaded. */
#define INGOT_BUNDLE_UNKNOWN_VERSION 3 /* The weights have another format version. */
#define INGOT_BUNDLE_WRONG_PROCESSOR 4 /* It lacks instructions that the kernels need. */
#define INGOT_BUNDLE_BAD_INPUT 5       /* Such as an index that is out of range. */
#define INGOT_BUNDLE_BAD_POOL 6        /* No parallel-for, or a worker's number is too high. */

/* A parallel-for calls task(job, index, worker) once for each index below count, and returns when
   all are done. Calls that overlap in time have different workers. It is fastest if each worker
   takes a run of consecutive indices. */
typedef void (*IngotTask)(void *job, size_t index, size_t worker);
typedef void (*IngotParallelFor)(void *pool, size_t count, IngotTask task, void *job);
#endif

#ifndef GLOW_SUCCESS
#define GLOW_SUCCESS 0
#endif
#ifndef GLOW_MEM_ALIGN
#define GLOW_MEM_ALIGN(bytes) __attribute__((aligned(bytes)))
#endif
#ifndef GLOW_GET_ADDR
#define GLOW_GET_ADDR(area, offset) ((uint8_t *)(area) + (offset))
#endif
)";

constexpr std::string_view dynamicBlock = R"(#ifndef INGOT_BUNDLE_DYNAMIC
#define INGOT_BUNDLE_DYNAMIC
typedef struct SymbolTableEntry {
  const char *name;
  uint64_t offset; /* In bytes. */
  uint64_t size;   /* In elements. */
  char kind;       /* 1: in the mutable area. */
} SymbolTableEntry;

typedef struct BundleConfig {
  uint64_t constantWeightVarsMemSize;
  uint64_t mutableWeightVarsMemSize;
  uint64_t activationsMemSize;
  uint64_t alignment;
  uint64_t numSymbols;
  const SymbolTableEntry *symbolTable;
  uint64_t scratchMemSize; /* For each worker of the parallel entry. */
} BundleConfig;
#endif
)";

std::string describe(const Placeholder &placeholder) {
  const auto &[name, type] = placeholder.port;
  return fmt::format("The {} {}: {}, {} bytes{}{}", placeholder.isInput ? "input" : "output",
                     cString(name), type, type.bytes(),
                     placeholder.quantization.empty() ? "" : ", ", placeholder.quantization);
}

std::string staticApi(const Layout &layout) {
  std::string prefix = llvm::StringRef(layout.name).upper();
  const BundleSizes &sizes = layout.sizes;
  std::string text = fmt::format(R"(/* The areas' sizes, in bytes. */
#define {0}_CONSTANT_MEM_SIZE {1}
#define {0}_MUTABLE_MEM_SIZE {2}
#define {0}_ACTIVATIONS_MEM_SIZE {3}
#define {0}_SCRATCH_MEM_SIZE {4} /* For each worker of the parallel entry. */
#define {0}_MEM_ALIGN {5}

/* Byte offsets in the mutable area. */
)",
                                 prefix, sizes.constants, sizes.mutables, sizes.activations,
                                 sizes.scratch, alignment);
  for (const Placeholder &placeholder : layout.placeholders)
    text += fmt::format("#define {}_{} {} /* {} */\n", prefix, placeholder.identifier,
                        placeholder.offset, describe(placeholder));
  return text;
}

std::string dynamicApi(const Layout &layout) {
  std::string text = fmt::format("{}\n/* Its symbols:\n", dynamicBlock);
  for (const Placeholder &placeholder : layout.placeholders)
    text += fmt::format("   {}  {}\n", placeholder.identifier, describe(placeholder));
  return text + fmt::format("*/\nextern BundleConfig {}_config;\n", layout.name);
}

} // namespace

std::string headerText(const std::string &stem, BundleApi api, const Layout &layout) {
  std::vector<std::string> instructionSets;
  for (const BundleManifest::Variant &variant : layout.manifest.variants)
    instructionSets.push_back(variant.name);
  return fmt::format(
      R"(/* Written by Ingot, in bundle format version {version}.
   For {triple}, with {sets}. */
#ifndef INGOT_HEADER_OF_{name}
#define INGOT_HEADER_OF_{name} "{build}"

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

{common}
{api}
/* Runs the network on this thread. constantWeight holds {stem}.weights.bin, and is only read. */
int {entry}(uint8_t *constantWeight, uint8_t *mutableWeight, uint8_t *activations);

/* The same, on a pool's workers. scratch has room for each of them, and is aligned like the rest. */
int {entry}_parallel(uint8_t *constantWeight, uint8_t *mutableWeight, uint8_t *activations,
    IngotParallelFor parallelFor, void *pool, uint8_t *scratch, size_t workers);

#ifdef __cplusplus
}}
#endif

#endif
)",
      fmt::arg("version", bundleVersion), fmt::arg("build", layout.stamp.build.hex()),
      fmt::arg("triple", cString(layout.manifest.triple)),
      fmt::arg("sets", fmt::format("{}", fmt::join(instructionSets, " or "))),
      fmt::arg("name", layout.name), fmt::arg("stem", stem),
      fmt::arg("entry", layout.manifest.entry), fmt::arg("common", commonBlock),
      fmt::arg("api", api == BundleApi::Static ? staticApi(layout) : dynamicApi(layout)));
}

} // namespace ingot::bundle
