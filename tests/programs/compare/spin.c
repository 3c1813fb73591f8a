/* spin STEPS [PERCENT]: does so many thousand dependent multiplications, so that time is proportional to STEPS.
   With PERCENT it does that much more in every other two seconds, as if the machine's speed drifted. */
#include <stdlib.h>
#include <time.h>

int main(int argc, char **argv) {
  long steps = atol(argv[1]) * 1000;
  if (argc > 2 && time(NULL) / 2 % 2) steps += steps * atol(argv[2]) / 100;
  unsigned long state = 1;
  for (long step = 0; step < steps; step++) {
    state = state * 6364136223846793005 + 1;
    __asm__ volatile("" : "+r"(state));
  }
  return 0;
}
