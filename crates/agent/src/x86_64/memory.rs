//! The memory functions that the compiler expects. libc's use vector registers that the hooks do not save.

core::arch::global_asm!(
    ".macro function name",
    ".globl \\name",
    ".hidden \\name",
    ".type \\name, @function",
    "\\name: .cfi_startproc",
    ".endm",
    "function memcpy",
    "mov rax, rdi; mov rcx, rdx; rep movsb; ret",
    ".cfi_endproc",
    "function memset",
    "mov r8, rdi; mov eax, esi; mov rcx, rdx; rep stosb; mov rax, r8; ret",
    ".cfi_endproc",
    "function bcmp",
    "mov rcx, rdx; xor eax, eax; repe cmpsb; setne al; ret",
    ".cfi_endproc",
    "function strlen",
    "xor eax, eax; or rcx, -1; repne scasb; not rcx; lea rax, [rcx - 1]; ret",
    ".cfi_endproc",
);
