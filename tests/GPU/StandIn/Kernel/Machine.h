// What a kernel calls in the stand-in driver. It includes nothing, so that kernels compile quickly.
#pragma once

namespace ingot::standin {

struct Index3 {
  unsigned x, y, z;
};

/// Where the running thread is.
struct Position {
  Index3 thread, block, threads, blocks;
};
extern Position position;

/// A kernel's parameter, which converts to its type.
struct Argument {
  unsigned long long bits;

  template <typename Element>
  operator Element *() const {
    return reinterpret_cast<Element *>(bits);
  }
  operator int() const { return static_cast<int>(bits); }
};

/// What a compiled kernel exports as `standInKernel`.
struct KernelInfo {
  const char *name;
  int architecture;
  int mostThreads;
  /// 'p' for each pointer and 'i' for each int.
  const char *parameters;
  /// Around its `__shared__` variables.
  char *sharedBegin, *sharedEnd;
  void (*run)(const Argument *);
};

enum class Operands { F16, BF16, TF32, U8 };

// Where there is a `line`, all threads that take part must come from the same one.

void syncBlock(int line);
void syncCluster(int line);
void syncWarp(int line);
/// The `value` of the lane whose number differs from this one's in the bits of `laneMask`.
unsigned shuffleXor(unsigned value, int laneMask, int line);
void waitForPreviousKernel();

float halfToFloat(unsigned short bits);
unsigned floatToHalf(float x);
unsigned floatToBFloat(float x);
unsigned floatToByte(float x);

unsigned dynamicShared();
/// These move 16 bytes.
void storeShared(unsigned to, const void *from);
void loadShared(void *to, unsigned from);
void storeToBlock(unsigned block, unsigned to, const void *from);
void startCopy(unsigned to, const void *from, bool isInside);
void commitCopies();
void waitForCopies(int pending);
void publishToProducts();

void initBarrier(unsigned barrier, unsigned count);
void arriveAt(unsigned barrier);
void arriveWhenCopied(unsigned barrier);
void waitAt(unsigned barrier, unsigned parity, int line);

void loadMatrices(unsigned *to, unsigned row, int line);
void warpProduct(Operands operands, void *d, const unsigned *a, const unsigned *b, int line);

void beginProducts(int line);
void groupProduct(Operands operands, int columns, void *d, unsigned long long a,
                  unsigned long long b, int line);
void commitProducts(int line);
void waitForProducts(int pending, int line);

} // namespace ingot::standin
