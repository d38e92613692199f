// Takes the place of backends/GPU/Instructions.cuh.

#define INSTRUCTION static inline
#define CALLER int line = __builtin_LINE()

using standin::commitCopies;
using standin::dynamicShared;
using standin::halfToFloat;
using standin::startCopy;
using standin::waitForPreviousKernel;

INSTRUCTION unsigned packHalves(float first, float second) {
  return standin::floatToHalf(first) | standin::floatToHalf(second) << 16;
}

INSTRUCTION unsigned packBFloats(float first, float second) {
  return standin::floatToBFloat(first) | standin::floatToBFloat(second) << 16;
}

INSTRUCTION unsigned packRoundedBytes(float a, float b, float c, float d) {
  using standin::floatToByte;
  return floatToByte(a) | floatToByte(b) << 8 | floatToByte(c) << 16 | floatToByte(d) << 24;
}

// +0 counts as larger than -0.
INSTRUCTION float maxFloat(float a, float b) {
  return a != a || a > b || (a == b && __builtin_signbit(b)) ? a : b;
}

INSTRUCTION float minFloat(float a, float b) {
  return a != a || a < b || (a == b && __builtin_signbit(a)) ? a : b;
}

INSTRUCTION int dotBytes(unsigned x, unsigned weights, int sum) {
  unsigned result = sum;
  for (int shift = 0; shift < 32; shift += 8)
    result += (x >> shift & 255) * static_cast<signed char>(weights >> shift);
  return result;
}

// The next kernel always starts as early as it may.
INSTRUCTION void letNextKernelStart() {}

INSTRUCTION void storeShared(unsigned to, unsigned a, unsigned b, unsigned c, unsigned d) {
  uint4 words = {a, b, c, d};
  standin::storeShared(to, &words);
}

INSTRUCTION uint4 loadShared(unsigned from) {
  uint4 words;
  standin::loadShared(&words, from);
  return words;
}

INSTRUCTION void startCachedCopy(unsigned to, const void *from, bool isInside) {
  startCopy(to, from, isInside);
}

template <int Pending>
INSTRUCTION void waitForCopies() {
  standin::waitForCopies(Pending);
}

INSTRUCTION void prefetchToLevel2(const void *) {}

INSTRUCTION void loadMatrices(unsigned *to, unsigned row, CALLER) {
  standin::loadMatrices(to, row, line);
}

#define WARP_PRODUCT(operands, Sum)                                                                \
  INSTRUCTION void warpProduct##operands(Sum *d, const unsigned *a, const unsigned *b, CALLER) {   \
    standin::warpProduct(standin::Operands::operands, d, a, b, line);                              \
  }
WARP_PRODUCT(F16, float)
WARP_PRODUCT(BF16, float)
WARP_PRODUCT(TF32, float)
WARP_PRODUCT(U8, int)

#if __CUDA_ARCH__ == 900

using standin::arriveAt;
using standin::arriveWhenCopied;
using standin::initBarrier;
using standin::publishToProducts;

INSTRUCTION void waitAt(unsigned barrier, unsigned parity, CALLER) {
  standin::waitAt(barrier, parity, line);
}

// The stand-in counts no registers.
template <int Count>
INSTRUCTION void releaseRegisters() {
  static_assert(Count >= 24 && Count <= 256 && Count % 8 == 0);
}
#define claimRegisters releaseRegisters

INSTRUCTION void clusterBarrier(CALLER) { standin::syncCluster(line); }

INSTRUCTION void storeToBlock(unsigned block, unsigned to, unsigned a, unsigned b, unsigned c,
                              unsigned d) {
  uint4 words = {a, b, c, d};
  standin::storeToBlock(block, to, &words);
}

INSTRUCTION void beginProducts(CALLER) { standin::beginProducts(line); }
INSTRUCTION void commitProducts(CALLER) { standin::commitProducts(line); }

template <int Pending>
INSTRUCTION void waitForProducts(CALLER) {
  standin::waitForProducts(Pending, line);
}

INSTRUCTION void pinSum(float &) {}
INSTRUCTION void pinSum(int &) {}

#define GROUP_PRODUCT(operands, Sum)                                                               \
  template <int Columns>                                                                           \
  INSTRUCTION void groupProduct##operands(Sum *d, unsigned long long a, unsigned long long b,      \
                                          CALLER) {                                                \
    static_assert(Columns >= 16 && Columns <= 256 && (Columns & (Columns - 1)) == 0);              \
    standin::groupProduct(standin::Operands::operands, Columns, d, a, b, line);                    \
  }
GROUP_PRODUCT(F16, float)
GROUP_PRODUCT(BF16, float)
GROUP_PRODUCT(TF32, float)
GROUP_PRODUCT(U8, int)

#endif
