// Searches its stack for a pointer, as a conservative collector does. SPILL brings the registers there.
#include "../awkward/awkward.h"

#define WANTED 0x123456789a
static volatile long *base, hidden = ~WANTED;

__attribute__((noipa)) static int search(void) {
  for (volatile long *at = __builtin_frame_address(0); at < base; at++)
    if (~*at == hidden) return 1;
  return 0;
}

__attribute__((noipa)) static int compare(const void *one, const void *other) {
  jmp_buf registers;
  ucontext_t context;
  SPILL;
  CHECK(search());
  return 0;
}

int main(void) {
  base = __builtin_frame_address(0);
  int items[2] = {0};
  register long kept asm("rbx") = ~hidden;
  asm volatile("" : "+r"(kept));
  qsort(items, 2, sizeof *items, compare);
  asm volatile("" : "+r"(kept));
  return OK();
}
