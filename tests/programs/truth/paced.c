// A frame loop sleeps until its next deadline, so neither line gains anything.
// MODE=relative: it works out how long to sleep, as sleep_until does.
#include "truth.h"

static long a, b;

static void *frames(void *unused) {
  int relative = mode_is("relative");
  for (double deadline = now();;) {
    SPIN(a);  // LINE_A
    SPIN(b);  // LINE_B
    operation_done();
    deadline += 0.002;
    double time = relative ? deadline - now() : deadline;
    struct timespec until = {time, (time - (long)time) * 1e9};
    if (time > 0) clock_nanosleep(CLOCK_MONOTONIC, relative ? 0 : TIMER_ABSTIME, &until, NULL);
  }
}

int main(void) {
  a = turns(400, "CUT_A"), b = turns(800, "CUT_B");
  start(frames);
  return measure();
}
