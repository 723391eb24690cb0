/* Code and constants lie in the SoC's ROM, and variables and the stack in its SRAM. */
INCLUDE regions.ld
ENTRY(_start)
SECTIONS {
  .text : { KEEP(*(.start)) *(.text*) *(.rodata* .srodata*) } > rom
  .bss (NOLOAD) : ALIGN(4) { bss_start = .; *(.sbss* .bss*) . = ALIGN(4); bss_end = .; } > sram
  .data : { *(.sdata* .data*) } > sram
  ASSERT(SIZEOF(.data) == 0, "nothing here gives a variable a first value other than 0")
  stack_top = ORIGIN(sram) + LENGTH(sram);
}
