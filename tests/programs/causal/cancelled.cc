// Threads are cancelled at any moment of a wait, a pause or a sample, and always run their destructors.
#include "../awkward/awkward.h"
#include <poll.h>
#include <semaphore.h>

static int ends[2], destroyed;
static sem_t never, started;

struct Guard {
  ~Guard() { __atomic_fetch_add(&destroyed, 1, __ATOMIC_SEQ_CST); }
};

static void* waiter(void* kind) {
  Guard guard;
  sem_post(&started);
  for (char byte;;) {
    switch ((long)kind) {
      case 0: read(ends[0], &byte, 1); break;
      case 1: sem_wait(&never); break;
      case 2: poll(NULL, 0, 0); break;
      case 3: usleep(10); break;
      default: write(ends[1], &byte, 0);
    }
  }
}

int main() {
  const int KINDS = 5, ROUNDS = 40;
  CHECK(!pipe(ends) && !sem_init(&never, 0, 0) && !sem_init(&started, 0, 0));
  for (int round = 0; round < ROUNDS; round++) {
    pthread_t threads[KINDS];
    for (long kind = 0; kind < KINDS; kind++) CHECK(!pthread_create(&threads[kind], NULL, waiter, (void*)kind));
    for (int kind = 0; kind < KINDS; kind++) sem_wait(&started);
    usleep(round * 20);
    for (pthread_t thread : threads) pthread_cancel(thread);
    void* result;
    for (pthread_t thread : threads) CHECK(!pthread_join(thread, &result) && result == PTHREAD_CANCELED);
  }
  CHECK(destroyed == KINDS * ROUNDS);
  return OK();
}
