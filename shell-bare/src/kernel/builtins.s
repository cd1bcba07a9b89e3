# What compiled Rust expects of a C library. In Rust, these loops would become calls to themselves.

.text
.global memcpy, memmove, memset, memcmp, bcmp, strlen, rust_eh_personality, _Unwind_Resume

memmove:
    mov %rdi, %rax
    sub %rsi, %rax
    cmp %rdx, %rax
    jae memcpy                          # the target does not start within the source
    mov %rdi, %rax
.Lwords_down:
    cmp $8, %rdx
    jb .Lbytes_down
    sub $8, %rdx
    mov (%rsi, %rdx), %rcx
    mov %rcx, (%rdi, %rdx)
    jmp .Lwords_down
.Lbytes_down:
    sub $1, %rdx
    jb .Lreturn
    mov (%rsi, %rdx), %cl
    mov %cl, (%rdi, %rdx)
    jmp .Lbytes_down

memcpy:
    mov %rdi, %rax
    cmp $256, %rdx
    jb .Lwords_up                       # a string instruction is slow to start
    mov %rdx, %rcx
    shr $3, %rcx
    rep movsq
    and $7, %edx
.Lwords_up:
    cmp $8, %rdx
    jb .Lbytes_up
    mov (%rsi), %rcx
    mov %rcx, (%rdi)
    add $8, %rsi
    add $8, %rdi
    sub $8, %rdx
    jmp .Lwords_up
.Lbytes_up:
    sub $1, %rdx
    jb .Lreturn
    mov (%rsi), %cl
    mov %cl, (%rdi)
    inc %rsi
    inc %rdi
    jmp .Lbytes_up

memset:
    mov %rdi, %r8
    movzbl %sil, %eax
    movabs $0x0101010101010101, %rcx
    imul %rcx, %rax
    mov %rdx, %rcx
    shr $3, %rcx
    rep stosq
    mov %edx, %ecx
    and $7, %ecx
    rep stosb
    mov %r8, %rax
.Lreturn:
    ret

memcmp:
bcmp:
    xor %eax, %eax
.Lcompare:
    sub $1, %rdx
    jb .Lreturn
    movzbl (%rdi), %eax
    movzbl (%rsi), %ecx
    inc %rdi
    inc %rsi
    sub %ecx, %eax
    jz .Lcompare
    ret

strlen:
    mov $-1, %rax
.Lmeasure:
    inc %rax
    cmpb $0, (%rdi, %rax)
    jne .Lmeasure
    ret

# The precompiled `core` names these, and nothing unwinds.
rust_eh_personality:
_Unwind_Resume:
    ud2
