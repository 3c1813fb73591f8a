// Three functions that cannot be cloned, called by one that can.
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#define FUNCTION(name, body) \
  __asm__(".text; .type " #name ", @function;" #name ": .cfi_startproc;" body ".cfi_endproc; .size " #name ", . - " #name)

long holds_data(void), counts_down(long);
FUNCTION(holds_data, "movzbl 1f(%rip), %eax; jmp 2f; 1: .byte 6, 0x0f, 0x04; 2: ret;");
FUNCTION(counts_down, "mov %rdi, %rcx; xor %eax, %eax; 1: jrcxz 2f; add %rcx, %rax; dec %rcx; jmp 1b; 2: ret;");

long may_fault(long *);
extern char fault_place[], after_fault[];
FUNCTION(may_fault, "mov $-1, %rax; fault_place: mov (%rdi), %rax; after_fault: ret;");

static void go_on(int, siginfo_t *, void *context) {
  greg_t *counter = &((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
  if (*counter != (greg_t)fault_place) abort();
  *counter = (greg_t)after_fault;
}

__attribute__((noipa)) long all(long x) { return holds_data() + counts_down(x) + may_fault(x % 2 ? &x : NULL); }

int main(void) {
  sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = go_on, .sa_flags = SA_SIGINFO}, NULL);
  long sum = 0;
  for (long x = 0; x < 100; x++) sum += all(x);
  printf("%ld\n", sum);
}
