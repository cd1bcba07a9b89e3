/* One segment that lies in the file as it does in memory, which is what the address fields of a
   Multiboot header describe. They let a 32-bit loader take a 64-bit ELF file. */
ENTRY(rondo_start32)
PHDRS { image PT_LOAD; }
SECTIONS {
    . = 1M;
    rondo_image_start = .;
    .text : { KEEP(*(.multiboot)) *(.text .text.*) } :image
    .rodata : ALIGN(4K) { *(.rodata .rodata.* .data.rel.ro .data.rel.ro.* .got .got.*) }
    .data : ALIGN(4K) { *(.data .data.*) }
    rondo_file_end = .;
    .bss : ALIGN(4K) { *(.bss .bss.* COMMON) }
    rondo_image_end = ALIGN(4K);
    /DISCARD/ : { *(.eh_frame .eh_frame_hdr .gcc_except_table .gcc_except_table.* .note .note.*) }
}
