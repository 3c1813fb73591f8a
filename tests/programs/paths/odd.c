// Two functions that cannot be cloned, called by one that can.
#include <stdio.h>

#define FUNCTION(name, body) \
  __asm__(".text; .type " #name ", @function;" #name ": .cfi_startproc;" body ".cfi_endproc; .size " #name ", . - " #name)

long holds_data(void), counts_down(long);
FUNCTION(holds_data, "movzbl 1f(%rip), %eax; jmp 2f; 1: .byte 6, 0x0f, 0x04; 2: ret;");
FUNCTION(counts_down, "mov %rdi, %rcx; xor %eax, %eax; 1: jrcxz 2f; add %rcx, %rax; dec %rcx; jmp 1b; 2: ret;");

__attribute__((noipa)) long both(long x) { return holds_data() + counts_down(x); }

int main(void) {
  long sum = 0;
  for (long x = 0; x < 100; x++) sum += both(x);
  printf("%ld\n", sum);
}
