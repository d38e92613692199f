/* The runtime's API for C99: it runs what `model-compiler` wrote with `-emit-shared` or for a GPU.
   Any thread may call any function at any time, until the host is destroyed. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Later versions may add codes. */
typedef enum IngotStatus {
  INGOT_OK = 0,
  INGOT_INVALID_ARGUMENT = 1, /* Also an input's content, such as an index that is out of range. */
  INGOT_INVALID_FILE = 2,
  INGOT_IO_ERROR = 3,
  INGOT_UNSUPPORTED = 4, /* Such as a bundle's format version or instruction set. */
  INGOT_OUT_OF_MEMORY = 5,
  INGOT_UNKNOWN_NETWORK = 6,
  INGOT_DUPLICATE_NETWORK = 7,
  INGOT_INTERNAL_ERROR = 8
} IngotStatus;

/* Why this thread's latest failed call failed, or "". It lasts until the thread's next failure. */
const char *ingotLastError(void);

/* Sets how many threads share a run, for the whole process. 0, the default, is the usable cores. */
IngotStatus ingotSetNumThreads(unsigned count);

/* Holds networks by name. */
typedef struct IngotHost IngotHost;

IngotStatus ingotCreateHost(IngotHost **host);
/* No other call may be using the host. Does nothing with null. */
void ingotDestroyHost(IngotHost *host);

/* Loads the bundle in `folder`, or of several the one called `name`, as the network `name`.
   It takes `replicas` runs at once, each with its own temporary memory, and further callers wait.
   A bundle is a program: load only those that you would run. */
IngotStatus ingotAddBundle(IngotHost *host, const char *name, const char *folder,
                           unsigned replicas);
/* Waits for the network's runs to finish. */
IngotStatus ingotRemoveNetwork(IngotHost *host, const char *name);

/* An input or an output: a dense, row-major array. */
typedef struct IngotPort {
  const char *name;
  const char *kind; /* Of the elements: "f32", "bf16", "u8", "i64", "bool" and so on. */
  const int64_t *shape;
  size_t rank;
  size_t bytes;
} IngotPort;

typedef struct IngotSignature {
  const IngotPort *inputs;
  size_t inputCount;
  const IngotPort *outputs;
  size_t outputCount;
} IngotSignature;

/* What `signature` then points to lasts as long as the host. */
IngotStatus ingotGetSignature(IngotHost *host, const char *name, IngotSignature *signature);

/* The caller's memory for a port. It has exactly the port's bytes, aligned for its elements. */
typedef struct IngotInput {
  const char *name;
  const void *data;
  size_t bytes;
} IngotInput;

typedef struct IngotOutput {
  const char *name;
  void *data;
  size_t bytes;
} IngotOutput;

/* Runs the network on these buffers, with no copy, and returns when it is done. It needs every
   input, and the outputs that are wanted, in any order. An output may overlap no other buffer. */
IngotStatus ingotRun(IngotHost *host, const char *name, const IngotInput *inputs, size_t inputCount,
                     const IngotOutput *outputs, size_t outputCount);

#ifdef __cplusplus
}
#endif
