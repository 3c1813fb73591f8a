// A reader (line A) and a writer (line B) share a reader-writer lock, and each has work outside it too.
#include "truth.h"

static pthread_rwlock_t lock = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
static long a, b, outside;

static void *reader(void *unused) {
  for (;;) {
    SPIN(outside);
    pthread_rwlock_rdlock(&lock);
    SPIN(a);  // LINE_A
    pthread_rwlock_unlock(&lock);
    operation_done();
  }
}

static void *writer(void *unused) {
  for (;;) {
    SPIN(outside);
    pthread_rwlock_wrlock(&lock);
    SPIN(b);  // LINE_B
    pthread_rwlock_unlock(&lock);
  }
}

int main(void) {
  a = turns(400, "CUT_A"), b = turns(600, "CUT_B"), outside = turns(100, "CUT_C");
  start(reader);
  start(writer);
  return measure();
}
