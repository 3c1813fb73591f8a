// Locks all its future memory, starts a thread, and is still small. With an argument it may not lock so much.
#include "../awkward/awkward.h"
#include <sys/mman.h>
#include <sys/resource.h>

static void *nothing(void *unused) { return 0; }

static int refused(void) {
  static char key[4096] __attribute__((aligned(4096)));
  CHECK(!mlock(key, sizeof key) && !setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){1 << 16, 1 << 16}));
  CHECK((getuid() || !setuid(65534)) && mlockall(MCL_CURRENT));
  // Locked pages cannot be dropped.
  CHECK(madvise(key, sizeof key, MADV_DONTNEED));
  return OK();
}

int main(int count, char **words) {
  if (count > 1) return refused();
  pthread_t thread;
  pthread_attr_t small;
  struct rusage usage;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  CHECK(!mlockall(MCL_FUTURE) && !pthread_create(&thread, &small, nothing, 0) && !pthread_join(thread, 0));
  CHECK(!getrusage(RUSAGE_SELF, &usage) && usage.ru_maxrss < 500 << 10);
  return OK();
}
