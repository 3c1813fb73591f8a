// All the time is in memcmp, which glibc also exports as bcmp. With MODE=jumps, a call of bcopy jumps on to memmove.
#include "../truth/truth.h"

static int (*volatile differ)(const void *, const void *, size_t) = memcmp;
static char buffers[2][1 << 18];

static void *work(void *unused) {
  for (int jumps = mode_is("jumps");; operation_done()) {
    if (jumps) bcopy(buffers[0], buffers[1], sizeof *buffers);
    else differ(buffers[0], buffers[1], sizeof *buffers);
  }
}

int main(void) {
  start(work);
  return measure();
}
