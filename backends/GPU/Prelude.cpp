#include "GPU/Prelude.h"

#include <fmt/format.h>

namespace ingot::gpu {
namespace {

constexpr std::string_view cudaBasics = R"(#include "Instructions.cuh"
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned int uint;
typedef unsigned long ulong;
#define FUNCTION __device__ __forceinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__ __align__(16)
#define THREAD ((int)threadIdx.x)
#define BLOCK_X ((Index)blockIdx.x)
#define BLOCK_Y ((Index)blockIdx.y)
#define BLOCK_Z ((Index)blockIdx.z)
#define BARRIER() __syncthreads()
)";

constexpr std::string_view openClBasics = R"(#pragma OPENCL FP_CONTRACT OFF
#define FUNCTION static inline
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local __attribute__((aligned(16)))
#define THREAD ((int)get_local_id(0))
#define BLOCK_X ((Index)get_group_id(0))
#define BLOCK_Y ((Index)get_group_id(1))
#define BLOCK_Z ((Index)get_group_id(2))
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
)";

/// CUDA needs no text for its builtins and for Instructions.cuh.
struct Definition {
  std::string_view name;
  std::string_view openCl;
  std::string_view cuda = {};
};

constexpr auto definitions = std::to_array<Definition>({
    {"double", "#pragma OPENCL EXTENSION cl_khr_fp64 : enable"},
    {"make_float2", "#define make_float2(a, b) ((float2)(a, b))"},
    {"make_uint2", "#define make_uint2(a, b) ((uint2)(a, b))"},
    {"make_uint4", "#define make_uint4(a, b, c, d) ((uint4)(a, b, c, d))"},
    {"asFloat", "#define asFloat(x) as_float((uint)(x))", "#define asFloat __uint_as_float"},
    {"floatBits", "#define floatBits(x) as_uint((float)(x))", "#define floatBits __float_as_uint"},
    {"byteAsFloat", "#define byteAsFloat(x, i) as_float((x) >> 8 * (i) & 255u | 0x4B000000u)",
     "#define byteAsFloat(x, i) __uint_as_float(__byte_perm(x, 0x4B000000u, 0x7650 + (i)))"},
    {"halfToFloat",
     "FUNCTION float halfToFloat(ushort bits) { return vload_half(0, (const half *)&bits); }"},
    {"packHalves", R"(FUNCTION uint packHalves(float first, float second) {
  ushort bits[2];
  vstore_half_rte(first, 0, (half *)bits);
  vstore_half_rte(second, 1, (half *)bits);
  return bits[0] | (uint)bits[1] << 16;
})"},
    {"packBFloats", R"(FUNCTION uint toBFloat(float x) {
  return x != x ? 0x7fc0u : (as_uint(x) + 0x7fffu + (as_uint(x) >> 16 & 1u)) >> 16;
}
FUNCTION uint packBFloats(float a, float b) { return toBFloat(a) | toBFloat(b) << 16; })"},
    {"packRoundedBytes", R"(FUNCTION uint toByte(float x) {
  return as_uint((x > 0.0f ? x < 255.0f ? x : 255.0f : 0.0f) + 8388608.0f) & 255u;
}
FUNCTION uint packRoundedBytes(float a, float b, float c, float d) {
  return toByte(a) | toByte(b) << 8 | toByte(c) << 16 | toByte(d) << 24;
})"},
    {"maxFloat", "FUNCTION float maxFloat(float a, float b) { return b > a || b != b ? b : a; }"},
    {"minFloat", "FUNCTION float minFloat(float a, float b) { return b < a || b != b ? b : a; }"},
    {"dotBytes", R"(FUNCTION int dotBytes(uint x, uint w, int sum) {
  return (int)((uint)sum + (uint)(
      (int)(x & 255u) * (char)w + (int)(x >> 8 & 255u) * (char)(w >> 8) +
      (int)(x >> 16 & 255u) * (char)(w >> 16) + (int)(x >> 24) * (char)(w >> 24)));
})"},
});

/// OpenCL overloads these, where C adds an "f" for floats.
constexpr std::array mathFunctions = {"fabs", "sqrt", "exp",   "log", "sin",  "cos",  "atan",
                                      "tanh", "erf",  "floor", "fma", "fmin", "fmax", "rint"};

} // namespace

std::string preludeFor(std::string_view kernel, Api api, bool hasWideIndices) {
  bool isCuda = api == Api::Cuda;
  auto isUsed = [&](std::string_view name) { return kernel.find(name) != std::string_view::npos; };
  std::string text(isCuda ? cudaBasics : openClBasics);
  text += fmt::format("typedef {0} Index;\ntypedef u{0} UnsignedIndex;\n",
                      hasWideIndices ? "long" : "int");
  for (const auto &[name, openCl, cuda] : definitions)
    if (std::string_view chosen = isCuda ? cuda : openCl; !chosen.empty() && isUsed(name))
      text += fmt::format("{}\n", chosen);
  for (const char *name : mathFunctions)
    if (!isCuda && isUsed(fmt::format("{}f(", name)))
      text += fmt::format("#define {0}f {0}\n", name);
  return text;
}

} // namespace ingot::gpu
