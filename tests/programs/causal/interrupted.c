// A signal that the program counts on to end a wait does end it, and longjmp may leave the wait.
#include "../awkward/awkward.h"
#include <poll.h>

static sigjmp_buf back;
static volatile int jumps;

static void on_alarm(int signal) {
  if (jumps) ualarm(0, 0), siglongjmp(back, 1);
}

int main(void) {
  int ends[2];
  char byte;
  CHECK(!pipe(ends));
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  for (volatile int i = 0; i < 40; i++) {
    jumps = 0;
    if (sigsetjmp(back, 1)) continue;
    for (volatile int j = 0; j < 1000000; j++) continue;
    jumps = i & 1;
    ualarm(1000, 2000);
    CHECK((i & 2 ? read(ends[0], &byte, 1) : poll(NULL, 0, -1)) == -1 && errno == EINTR);
    ualarm(0, 0);
  }
  return OK();
}
