/* spin STEPS DRIFT JITTER: does STEPS thousand dependent multiplications, so that its time is proportional to STEPS.
   It does DRIFT percent more in every other two seconds, and a random amount up to JITTER percent more in each run. */
#include <stdlib.h>
#include <sys/random.h>
#include <time.h>

int main(int argc, char **argv) {
  unsigned short chance;
  if (argc != 4 || getrandom(&chance, sizeof chance, 0) < 0) return 2;
  double work = atof(argv[1]) * 1000;
  work *= 1 + time(NULL) / 2 % 2 * atof(argv[2]) / 100;
  work *= 1 + chance / 65536.0 * atof(argv[3]) / 100;
  unsigned long state = 1;
  for (long left = work; left > 0; left--) {
    state = state * 6364136223846793005 + 1;
    __asm__ volatile("" : "+r"(state));
  }
  return 0;
}
