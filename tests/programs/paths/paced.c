// A timer starts each frame in step with the scheduler's ticks. A frame runs `early` and `late` for the same time.
#include <stdio.h>
#include <time.h>

static volatile unsigned sink;

__attribute__((noinline)) void early(void) { sink += 1; }
__attribute__((noinline)) void late(void) { sink += 2; }

int main(void) {
  struct timespec due;
  clock_gettime(CLOCK_MONOTONIC, &due);
  for (int frame = 0; frame < 150; frame++) {
    due.tv_nsec += 20000000;
    due.tv_sec += due.tv_nsec / 1000000000;
    due.tv_nsec %= 1000000000;
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &due, NULL);
    // The first half of each millisecond is early, so any instant that recurs with the ticks sees only one of the two.
    struct timespec now;
    long start = -1, ns;
    do {
      clock_gettime(CLOCK_MONOTONIC, &now);
      ns = now.tv_sec * 1000000000 + now.tv_nsec;
      if (start < 0) start = ns;
      for (int i = 0; i < 1000; i++) ns % 1000000 < 500000 ? early() : late();
    } while (ns - start < 10000000);
  }
  puts("done");
}
