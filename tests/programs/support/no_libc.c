// It has the loader and no libc, as a position-independent Go program does.
asm(".globl _start; _start: mov $1, %eax; mov $1, %edi; lea 1f(%rip), %rsi; mov $3, %edx; syscall\n"
    "mov $231, %eax; xor %edi, %edi; syscall\n"
    "1: .ascii \"OK\\n\"");
