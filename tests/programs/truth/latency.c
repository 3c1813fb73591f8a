// A client thinks (line A) between requests, and a server answers them (line B). This prints the mean latency.
#include "truth.h"
#include <semaphore.h>

static sem_t asked, answered;
static long a, b, c, waited_ns;

static void *server(void *unused) {
  for (;;) {
    sem_wait(&asked);
    SPIN(b);  // LINE_B
    SPIN(c);
    sem_post(&answered);
  }
}

__attribute__((noinline)) void request_begins(void) { __asm__ volatile("nopl 0x100(%rax)"); }
__attribute__((noinline)) void request_ends(void) { __asm__ volatile("nopl 0x200(%rax)"); }

static void *client(void *unused) {
  size_t *begins = progress_counter(BEGIN, "request"), *ends = progress_counter(END, "request");
  for (;;) {
    SPIN(a);  // LINE_A
    double began = now();
    request_begins();
    __atomic_add_fetch(begins, 1, __ATOMIC_RELAXED);
    sem_post(&asked);
    sem_wait(&answered);
    __atomic_add_fetch(ends, 1, __ATOMIC_RELAXED);
    request_ends();
    __atomic_add_fetch(&waited_ns, (long)((now() - began) * 1e9), __ATOMIC_RELAXED);
    __atomic_add_fetch(&operations, 1, __ATOMIC_RELAXED);
  }
}

int main(void) {
  a = turns(600, "CUT_A"), b = turns(400, "CUT_B"), c = turns(200, "CUT_C");
  sem_init(&asked, 0, 0), sem_init(&answered, 0, 0);
  start(server);
  start(client);
  usleep(setting("SECS", 1) * 1e6);
  printf("%ld\n", __atomic_load_n(&waited_ns, __ATOMIC_RELAXED) / __atomic_load_n(&operations, __ATOMIC_RELAXED));
}
