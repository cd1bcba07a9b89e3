# From the boot loader or a start-up IPI to Rust: long mode, an identity map of 4 GiB, and SSE.

.set MAGIC, 0x1badb002
.set FLAGS, (1 << 1) | (1 << 16)        # give a memory map; load by the addresses below
.set CODE64, 8
.set DATA, 16
.set CODE32, 24

.section .multiboot, "ax"
.balign 4
.Lheader:
    .long MAGIC, FLAGS, -(MAGIC + FLAGS)
    .long .Lheader, rondo_image_start, rondo_file_end, rondo_image_end, rondo_start32

# The first core. EAX and EBX are the loader's, and become the two arguments of the Rust entry.
.code32
.global rondo_start32
rondo_start32:
    cld
    mov %eax, %edi
    mov %ebx, %esi
    mov $0x80000001, %eax
    cpuid
    bt $29, %edx
    jnc .Lno_long_mode

    movl $(.Lgigabytes + 3), .Ltop      # present and writable
    xor %ecx, %ecx
.Lnext_page:
    mov %ecx, %eax
    shl $21, %eax
    or $0x83, %eax                      # and of 2 MiB
    mov %eax, .Lpages(, %ecx, 8)
    inc %ecx
    cmp $2048, %ecx
    jb .Lnext_page
.irp nth, 0, 1, 2, 3
    movl $(.Lpages + 4096 * \nth + 3), .Lgigabytes + 8 * \nth
.endr
    lgdt .Lgdt_pointer
    mov ${first}, %ebp
    jmp .Lenter_long_mode

.Lno_long_mode:
    mov $.Lrefusal, %esi
.Lnext_letter:
    mov $0x3fd, %dx
    in %dx, %al
    test $0x20, %al                     # room in the UART
    jz .Lnext_letter
    lodsb
    mov $0x3f8, %dx
    out %al, %dx
    cmp $10, %al
    jne .Lnext_letter
    mov $2, %al
    out %al, ${exit_port}
.Lhalt:
    hlt
    jmp .Lhalt

# Every other core starts in real mode, in a copy of this at the start of a page.
.code16
.global rondo_trampoline, rondo_trampoline_end
rondo_trampoline:
    cli
    cld
    lgdtl %cs:(.Lgdt_pointer - rondo_trampoline)
    mov %cr0, %eax
    or $1, %eax
    mov %eax, %cr0
    ljmpl $CODE32, $.Lother32
.Lgdt_pointer:
    .word 4 * 8 - 1
    .long rondo_gdt
rondo_trampoline_end:

.code32
.Lother32:
    mov ${other}, %ebp
.Lenter_long_mode:
    mov $DATA, %eax
    mov %eax, %ds
    mov %eax, %es
    mov %eax, %ss
    mov $((1 << 5) | (1 << 9) | (1 << 10)), %eax    # PAE, OSFXSR, OSXMMEXCPT
    mov %eax, %cr4
    mov $.Ltop, %eax
    mov %eax, %cr3
    mov $0xc0000080, %ecx               # EFER
    rdmsr
    or $(1 << 8), %eax                  # LME
    wrmsr
    mov $0x80010033, %eax               # PG, WP, NE, ET, MP, PE; the caches are on
    mov %eax, %cr0
    ljmp $CODE64, $.Llong_mode

.code64
.Llong_mode:
    fninit
    mov rondo_next_stack(%rip), %rsp
    mov %ebp, %ebp                      # the high halves are undefined after a change of mode
    call *%rbp

# One stub of 16 bytes for each exception. None returns.
.balign 16
.global rondo_exception_stubs
rondo_exception_stubs:
.set vector, 0
.rept 32
    mov $vector, %edi
    jmp .Lexception
.balign 16
.set vector, vector + 1
.endr
.Lexception:
    cld
    mov %rsp, %rsi
    and $-16, %rsp
    call {exception}

.section .rodata
.Lrefusal:
    .ascii "rondo: this processor has no 64-bit mode\r\n"

.section .data
.balign 8
.global rondo_gdt, rondo_next_stack
rondo_gdt:
    .quad 0, 0x00af9b000000ffff, 0x00cf93000000ffff, 0x00cf9b000000ffff
# The top of the stack for the next core that starts.
rondo_next_stack:
    .quad .Lboot_stack_top

.section .bss
.balign 4096
.Ltop:       .skip 4096
.Lgigabytes: .skip 4096
.Lpages:     .skip 4 * 4096
             .skip 256 * 1024
.Lboot_stack_top:
.text
