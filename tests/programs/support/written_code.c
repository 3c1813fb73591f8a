// With WRITABLE it changes its own code. Otherwise the loader does.
#include "../awkward/awkward.h"

#ifdef WRITABLE
asm(".section .changing, \"awx\"; answer: .cfi_startproc; mov $0, %eax; ret; .cfi_endproc; .text");
#else
asm(".text; answer: .cfi_startproc; movabs $stdout, %rax; ret; .cfi_endproc");
#endif
void *answer(void);

int main(void) {
#ifdef WRITABLE
  ((volatile char *)answer)[1] = 7;
  CHECK(answer() == (void *)7);
#else
  CHECK(answer() == &stdout);
#endif
  return OK();
}
