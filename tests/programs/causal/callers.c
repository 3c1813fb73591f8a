// One function and one library call, each used by a thread that makes progress and by one that does not.
#include "../truth/truth.h"

static void *(*volatile fill)(void *, int, size_t) = memset;
static char buffers[2][1 << 18];

__attribute__((noinline)) static void shared(void) { SPIN(200000); }

static void *idle(void *unused) {
  for (;;) {
    shared();
    for (int i = 0; i < 100; i++) fill(buffers[0], i, sizeof *buffers);
  }
}

static void *critical(void *unused) {
  for (;; operation_done()) {
    shared();
    for (int i = 0; i < 100; i++) fill(buffers[1], i, sizeof *buffers);
  }
}

int main(void) {
  start(idle);
  start(critical);
  return measure();
}
