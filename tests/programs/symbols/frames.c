// The unusual stack frames that an unwind table must hold.
#include <alloca.h>

void __attribute__((noipa)) use(void *a, void *b) {}

void __attribute__((noipa)) realigned(int size) {
    char aligned[64] __attribute__((aligned(64)));
    use(aligned, alloca(size));
}

// As OpenSSL does it: the old rsp is kept in the realigned frame.
__asm__(".text\n"
        ".globl by_hand\n"
        ".type by_hand, @function\n"
        "by_hand:\n"
        "  .cfi_startproc\n"
        "  mov %rsp, %rax\n"
        "  .cfi_def_cfa_register %rax\n"
        "  sub $128, %rsp\n"
        "  and $-64, %rsp\n"
        "  mov %rax, 88(%rsp)\n"
        "  .cfi_escape 0x0f, 6, 0x77, 0xd8, 0x00, 0x06, 0x23, 8\n"
        "  mov 88(%rsp), %rsp\n"
        "  .cfi_def_cfa_register %rsp\n"
        "  ret\n"
        "  .cfi_endproc\n"
        ".size by_hand, . - by_hand\n");

int main(int argc, char **argv) {
    realigned(argc);
    return 0;
}
