// Locks all its future memory, starts a thread, and is still small.
#include "../awkward/awkward.h"
#include <sys/mman.h>
#include <sys/resource.h>

static void *nothing(void *unused) { return 0; }

int main(void) {
  pthread_t thread;
  pthread_attr_t small;
  struct rusage usage;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  CHECK(!mlockall(MCL_FUTURE) && !pthread_create(&thread, &small, nothing, 0) && !pthread_join(thread, 0));
  CHECK(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < 500 << 10);
  return OK();
}
