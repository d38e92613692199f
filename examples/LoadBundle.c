/* Loads a shared bundle with the runtime's C API, and runs it. */
#include <ingot/Runtime.h>

#include <stdio.h>
#include <stdlib.h>

static void check(IngotStatus status) {
  if (status != INGOT_OK) {
    fprintf(stderr, "error: %s\n", ingotLastError());
    exit(1);
  }
}

int main(int argc, char **argv) {
  if (argc != 2) {
    fputs("usage: load-bundle-c FOLDER\n", stderr);
    return 1;
  }
  IngotHost *host;
  check(ingotCreateHost(&host));
  check(ingotAddBundle(host, "stripes", argv[1], /*replicas=*/1));

  IngotSignature signature;
  check(ingotGetSignature(host, "stripes", &signature));
  for (size_t index = 0; index < signature.inputCount; ++index) {
    const IngotPort *port = &signature.inputs[index];
    printf("takes %s: %zu bytes of %s\n", port->name, port->bytes, port->kind);
  }

  const float columns[16] = {0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1};
  float scores[2];
  IngotInput input = {"picture", columns, sizeof columns};
  IngotOutput output = {"scores", scores, sizeof scores};
  check(ingotRun(host, "stripes", &input, 1, &output, 1));
  printf("columns: vertical %g, horizontal %g\n", scores[0], scores[1]);

  ingotDestroyHost(host);
  return 0;
}
