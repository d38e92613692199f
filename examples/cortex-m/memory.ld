/* A part with 512 kB of flash and 256 kB of RAM. The Makefile says where they start. */
MEMORY {
  flash (rx) : ORIGIN = flash_start, LENGTH = 512K
  ram (rw) : ORIGIN = ram_start, LENGTH = 256K
}

ENTRY(reset)

SECTIONS {
  .text : { KEEP(*(.vectors)) *(.text*) *(.rodata*) } > flash
  .ARM.exidx : { *(.ARM.exidx*) } > flash

  /* The stack comes first, so that it overflows into nothing else. */
  .stack (NOLOAD) : { . += 4K; stack_top = .; } > ram
  .data : { data_start = .; *(.data*) data_end = .; } > ram AT > flash
  data_image = LOADADDR(.data);
  .bss (NOLOAD) : { bss_start = .; *(.bss*) *(COMMON) bss_end = .; } > ram

  /* The C library's heap, for its printf. The bundle uses none. */
  end = .;
  heap_start = .;
  heap_end = ORIGIN(ram) + LENGTH(ram);
}
