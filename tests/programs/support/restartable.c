// Spins in a restartable sequence until the kernel aborts it, which it does only at the sequence's own address.
#include "../awkward/awkward.h"
#include <sys/rseq.h>

static void ignore(int signal) {}

__attribute__((noinline)) int is_aborted(void) {
  struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
  asm goto(".pushsection __rseq_cs, \"aw\"; .balign 32; 1: .quad 0, 2f, 3f - 2f, 4f; .popsection\n"
           ".pushsection __rseq_failure, \"ax\"; .long 0x53053053; 4: jmp %l[aborted]; .popsection\n"
           "lea 1b(%%rip), %%rax; mov $300000000, %%ecx; mov %%rax, %0\n"
           "2: dec %%ecx; jnz 2b; 3:"
           :
           : "m"(area->rseq_cs)
           : "rax", "rcx", "memory"
           : aborted);
  return 0;
aborted:
  return 1;
}

int main(void) {
  signal(SIGALRM, ignore);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 1000}, {0, 1000}}, 0);
  CHECK(!__rseq_size || is_aborted());
  return OK();
}
