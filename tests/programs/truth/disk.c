// Line B waits for the disk. Cutting it leaves out that share of the writes.
#include "truth.h"
#include <fcntl.h>

static long a;

static void *writer(void *unused) {
  int writes = 4 * kept("CUT_B"), file = open("/var/tmp", O_TMPFILE | O_WRONLY | O_DSYNC, 0600);
  for (;;) {
    SPIN(a);  // LINE_A
    for (int i = 0; i < writes; i++) if (pwrite(file, "record", 6, 0) != 6) abort();  // LINE_B
    operation_done();
  }
}

int main(void) {
  a = turns(500, "CUT_A");
  start(writer);
  return measure();
}
