/* Links a bundle's object, maps its weights, and runs it on one thread and then on several. */
#define _POSIX_C_SOURCE 200809L

#include "stripes.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { WORKERS = 2 };

static GLOW_MEM_ALIGN(STRIPES_MEM_ALIGN) uint8_t mutables[STRIPES_MUTABLE_MEM_SIZE];
static GLOW_MEM_ALIGN(STRIPES_MEM_ALIGN) uint8_t activations[STRIPES_ACTIVATIONS_MEM_SIZE];
static GLOW_MEM_ALIGN(STRIPES_MEM_ALIGN) uint8_t scratch[WORKERS * STRIPES_SCRATCH_MEM_SIZE];

static void require(int condition, const char *message) {
  if (!condition) {
    fprintf(stderr, "error: %s\n", message);
    exit(1);
  }
}

/* The bundle checks that the weights are its own, but cannot know where the mapping ends. */
static uint8_t *mapWeights(const char *path) {
  int file = open(path, O_RDONLY);
  struct stat status;
  require(file >= 0 && fstat(file, &status) == 0, "cannot open the weights");
  require(status.st_size == STRIPES_CONSTANT_MEM_SIZE, "the weights have the wrong size");
  void *weights = mmap(NULL, STRIPES_CONSTANT_MEM_SIZE, PROT_READ, MAP_PRIVATE, file, 0);
  require(weights != MAP_FAILED, "cannot map the weights");
  close(file);
  return weights;
}

/* The calling thread is worker 0. All meet at the barrier before and after each parallel-for. */
typedef struct Pool {
  pthread_barrier_t barrier;
  size_t count;
  IngotTask task; /* Null ends the workers. */
  void *job;
} Pool;

typedef struct Worker {
  Pool *pool;
  size_t number;
  pthread_t thread;
} Worker;

static void runShare(Pool *pool, size_t worker) {
  size_t end = pool->count * (worker + 1) / WORKERS;
  for (size_t index = pool->count * worker / WORKERS; index < end; ++index)
    pool->task(pool->job, index, worker);
  pthread_barrier_wait(&pool->barrier);
}

static void *work(void *argument) {
  Worker *worker = argument;
  while (1) {
    pthread_barrier_wait(&worker->pool->barrier);
    if (!worker->pool->task)
      return NULL;
    runShare(worker->pool, worker->number);
  }
}

static void parallelFor(void *argument, size_t count, IngotTask task, void *job) {
  Pool *pool = argument;
  pool->count = count;
  pool->task = task;
  pool->job = job;
  pthread_barrier_wait(&pool->barrier);
  runShare(pool, 0);
}

static void startPool(Pool *pool, Worker *workers) {
  require(pthread_barrier_init(&pool->barrier, NULL, WORKERS) == 0, "cannot make a barrier");
  for (size_t number = 1; number < WORKERS; ++number) {
    Worker *worker = &workers[number];
    *worker = (Worker){.pool = pool, .number = number};
    require(pthread_create(&worker->thread, NULL, work, worker) == 0, "cannot start a thread");
  }
}

static void stopPool(Pool *pool, Worker *workers) {
  pool->task = NULL;
  pthread_barrier_wait(&pool->barrier);
  for (size_t number = 1; number < WORKERS; ++number)
    pthread_join(workers[number].thread, NULL);
  pthread_barrier_destroy(&pool->barrier);
}

static void drawStripes(int vertical) {
  float *picture = (float *)GLOW_GET_ADDR(mutables, STRIPES_picture);
  for (int pixel = 0; pixel < 16; ++pixel)
    picture[pixel] = (float)((vertical ? pixel : pixel / 4) % 2);
}

static void show(const char *picture, int status) {
  if (status != GLOW_SUCCESS) {
    fprintf(stderr, "error: the bundle returned %d, which stripes.h explains\n", status);
    exit(1);
  }
  const float *scores = (const float *)GLOW_GET_ADDR(mutables, STRIPES_scores);
  printf("%s: vertical %g, horizontal %g\n", picture, scores[0], scores[1]);
}

int main(int argc, char **argv) {
  require(argc == 2, "name the file stripes.weights.bin");
  uint8_t *weights = mapWeights(argv[1]);

  drawStripes(1);
  show("columns", stripes(weights, mutables, activations));

  Pool pool;
  Worker workers[WORKERS];
  startPool(&pool, workers);
  drawStripes(0);
  show("rows",
       stripes_parallel(weights, mutables, activations, parallelFor, &pool, scratch, WORKERS));
  stopPool(&pool, workers);
  return 0;
}
