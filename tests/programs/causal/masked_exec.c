// Blocks even the signals that glibc reserves, computes, and becomes the program in its argument, which unblocks them.
#include "../awkward/awkward.h"
#include <sys/syscall.h>
#include <time.h>

static void burn(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;)
    for (volatile int i = 0; i < 100000; i++) continue;
}

int main(int count, char** words) {
  long mask = count > 1 ? -1 : 0;
  if (mask) burn();
  CHECK(!syscall(SYS_rt_sigprocmask, SIG_SETMASK, &mask, NULL, sizeof mask));
  if (!mask) return OK();
  burn();
  return execv(words[1], words + 1);
}
