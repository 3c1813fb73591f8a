// As a virtual machine does, it finds its own code by the return address of the function that this code has called.
#include "../awkward/awkward.h"
#include <sys/mman.h>

void **top;
__attribute__((noipa)) void *runtime(void) { return top[-1]; }

// It takes the function and the address of `top`, and has no call frame information.
asm(".text; builtin: push %rbx; mov %rsp, (%rsi); call *%rdi; pop %rbx; ret");
extern char builtin[];

int main(void) {
  char *generated = mmap(0, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  char *copies[] = {builtin, memcpy(generated, builtin, 8)};
  for (int at = 0; at < 2; at++) CHECK(((char *(*)(void *, void *))copies[at])(runtime, &top) == copies[at] + 6);
  return OK();
}
