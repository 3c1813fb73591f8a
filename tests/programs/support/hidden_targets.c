// A jump table and an exception table that lead just past the first instruction of a function's cold part.
asm(".text\n"
    "cases_cold: .cfi_startproc; .cfi_def_cfa_offset 16\n"
    "  nop\n"
    ".globl hidden_case; .type hidden_case, @function\n"
    "hidden_case: .Lcase: inc %eax; inc %eax; inc %eax; pop %rbx; .cfi_def_cfa_offset 8; ret\n"
    "  .cfi_endproc\n"
    "cases: .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16\n"
    "  cmp $1, %edi; ja cases_cold\n"
    "  mov %edi, %edi; lea .Ltable(%rip), %rdx; movslq (%rdx,%rdi,4), %rax; add %rdx, %rax; jmp *%rax\n"
    ".Lhot: pop %rbx; .cfi_def_cfa_offset 8; ret\n"
    "  .cfi_endproc\n"
    "pads: .cfi_startproc; .cfi_lsda 0x1b, .Llsda\n"
    "  nop\n"
    ".globl hidden_pad; .type hidden_pad, @function\n"
    "hidden_pad: .Lpad: inc %eax; inc %eax; inc %eax; ret\n"
    "  .cfi_endproc\n"
    ".section .rodata; .balign 4\n"
    ".Ltable: .long .Lhot - .Ltable, .Lcase - .Ltable, 0x7fffffff\n"
    ".Llsda: .byte 0xff, 0xff, 1, 4, 0, 1, 1, 0\n"
    ".text");

int main(void) {}
