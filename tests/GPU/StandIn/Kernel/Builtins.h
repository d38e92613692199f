// What CUDA C++ adds to C++, as far as Ingot's kernels use it.
#pragma once

#include "Machine.h"

namespace standin = ingot::standin;

#define __global__
#define __device__
#define __forceinline__ static inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))
// The driver poisons this section, and gives each block its own content.
#define __shared__ static __attribute__((section("block_memory")))
extern char __start_block_memory[] __attribute__((weak, visibility("hidden")));
extern char __stop_block_memory[] __attribute__((weak, visibility("hidden")));

#define threadIdx (standin::position.thread)
#define blockIdx (standin::position.block)
#define blockDim (standin::position.threads)
#define gridDim (standin::position.blocks)
#define __syncthreads() standin::syncBlock(__LINE__)
#define __syncwarp() standin::syncWarp(__LINE__)

// Clang would not check the alignment of a trivial copy.
template <typename Element>
struct alignas(2 * sizeof(Element)) Vector2 {
  Element x, y;

  Vector2() = default;
  Vector2(Element x, Element y) : x(x), y(y) {}
  Vector2(const Vector2 &other) : x(other.x), y(other.y) {}
  void operator=(const Vector2 &other) { x = other.x, y = other.y; }
};

template <typename Element>
struct alignas(4 * sizeof(Element)) Vector4 {
  Element x, y, z, w;

  Vector4() = default;
  Vector4(Element x, Element y, Element z, Element w) : x(x), y(y), z(z), w(w) {}
  Vector4(const Vector4 &other) : x(other.x), y(other.y), z(other.z), w(other.w) {}
  void operator=(const Vector4 &other) { x = other.x, y = other.y, z = other.z, w = other.w; }
};

#define VECTORS(name, Element)                                                                     \
  using name##2 = Vector2<Element>;                                                                \
  using name##4 = Vector4<Element>;                                                                \
  static inline name##2 make_##name##2(Element x, Element y) { return {x, y}; }                    \
  static inline name##4 make_##name##4(Element x, Element y, Element z, Element w) {               \
    return {x, y, z, w};                                                                           \
  }
VECTORS(int, int)
VECTORS(uint, unsigned)
VECTORS(float, float)
#undef VECTORS

#define __uint_as_float(x) __builtin_bit_cast(float, static_cast<unsigned>(x))
#define __int_as_float(x) __builtin_bit_cast(float, static_cast<int>(x))
#define __float_as_uint(x) __builtin_bit_cast(unsigned, static_cast<float>(x))
#define __float_as_int(x) __builtin_bit_cast(int, static_cast<float>(x))
#define __ldg(address) (*(address))

static inline unsigned __byte_perm(unsigned low, unsigned high, unsigned selectors) {
  unsigned long long bytes = static_cast<unsigned long long>(high) << 32 | low;
  unsigned result = 0;
  for (int index = 0; index < 4; ++index)
    result |= (bytes >> 8 * (selectors >> 4 * index & 7) & 255) << 8 * index;
  return result;
}

/// Only for whole warps.
template <typename Word>
static Word __shfl_xor_sync(unsigned, Word value, int laneMask, int line = __builtin_LINE()) {
  return __builtin_bit_cast(
      Word, standin::shuffleXor(__builtin_bit_cast(unsigned, value), laneMask, line));
}

template <typename A, typename B>
static auto min(A a, B b) {
  return b < a ? b : a;
}

template <typename A, typename B>
static auto max(A a, B b) {
  return a < b ? b : a;
}

#define UNARY(name)                                                                                \
  extern "C" float name##f(float);                                                                 \
  extern "C" double name(double);
#define BINARY(name)                                                                               \
  extern "C" float name##f(float, float);                                                          \
  extern "C" double name(double, double);
// clang-format off
UNARY(fabs) UNARY(sqrt) UNARY(exp) UNARY(log) UNARY(sin) UNARY(cos) UNARY(atan) UNARY(tanh)
UNARY(erf) UNARY(floor) UNARY(rint) BINARY(fmin) BINARY(fmax)
extern "C" float fmaf(float, float, float);
// clang-format on
extern "C" double fma(double, double, double);
#undef UNARY
#undef BINARY
