/* Starts a Cortex-M, and runs main with the debugger's, or QEMU's, console and files. */
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* From memory.ld. */
extern char data_image[], data_start[], data_end[], bss_start[], bss_end[], stack_top[];
extern char heap_start[], heap_end[];

void initialise_monitor_handles(void);
int main(int argc, char **argv);

void reset(void) {
#ifdef __ARM_FP
  volatile uint32_t *coprocessor_access = (volatile uint32_t *)0xe000ed88;
  *coprocessor_access |= 0xf << 20;
  __asm__ volatile("dsb; isb");
#endif
  memcpy(data_start, data_image, data_end - data_start);
  memset(bss_start, 0, bss_end - bss_start);
  initialise_monitor_handles();
  char *arguments[] = {NULL};
  int status = main(0, arguments);
  fflush(NULL);
  _exit(status);
}

/* The library's own expects the stack above the heap. */
void *_sbrk(ptrdiff_t bytes) {
  static char *top = heap_start;
  if (bytes > heap_end - top)
    return (void *)-1;
  top += bytes;
  return top - bytes;
}

static void fault(void) {
  puts("FAILED: the processor faulted");
  _exit(2);
}

__attribute__((section(".vectors"), used)) static const struct {
  char *stack;
  void (*reset)(void), (*nmi)(void), (*hard_fault)(void);
} vectors = {stack_top, reset, fault, fault};
