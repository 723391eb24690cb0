/* One image from address 0: the loader moves it. */
SECTIONS {
    . = 0;
    .text : { *(.text*) }
    .data : ALIGN(64) { *(.data*) }
    .bss : { *(.bss*) }
    /DISCARD/ : { *(.comment .note.*) }
}
