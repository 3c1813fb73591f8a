// The program's signal stack is the smallest that the kernel takes, which is too small for a signal with AVX-512.
#include "../awkward/awkward.h"
#include <time.h>

int main(void) {
  static char memory[8192];
  stack_t given = {.ss_sp = memory + sizeof memory - 2048, .ss_size = 2048}, seen;
  if (sigaltstack(&given, NULL)) return OK();
  for (clock_t end = clock() + CLOCKS_PER_SEC / 30; clock() < end;) continue;
  CHECK(!sigaltstack(NULL, &seen) && seen.ss_sp == given.ss_sp && seen.ss_size == given.ss_size && !seen.ss_flags);
  for (size_t i = 0; i < sizeof memory; i++) CHECK(!memory[i]);
  CHECK(!sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL));
  CHECK(!sigaltstack(NULL, &seen) && seen.ss_flags == SS_DISABLE);
  return OK();
}
