// barrier.c on OpenMP, whose threads spin before they sleep and call futex without libc.
#include "truth.h"
#include <omp.h>

static long a, b, c;

static void *team(void *unused) {
#pragma omp parallel num_threads(2)
  {
    pin(pthread_self(), omp_get_thread_num());
    for (int first = omp_get_thread_num() == 0;;) {
      if (first) {
        SPIN(a);  // LINE_A
      } else {
        SPIN(b);  // LINE_B
        SPIN(c);
      }
#pragma omp barrier
      if (first) operation_done();
    }
  }
}

int main(void) {
  a = turns(1400, "CUT_A"), b = turns(1400, "CUT_B"), c = turns(600, "CUT_C");
  pthread_t thread;
  pthread_create(&thread, NULL, team, NULL);
  return measure();
}
