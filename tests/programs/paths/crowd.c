// `work` is called 100,000 times in each of 24 threads, 3 forked children and the main thread, under a hail of
// signals whose handler calls it too. It prints how often the handlers did.
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

static __thread volatile int sink;
static atomic_int handled;
__attribute__((noinline)) void step(void) { sink++; }

__attribute__((noinline)) void work(int x) {
  if (x % 10 < 6) step();  // FIRST
  else sink += 2;
  step();
  if (sink ^= x, x % 10 >= 4 && x % 10 != 5) step();
  else sink += 3;
  step();
}

static void* run(void* unused) {
  for (int x = 0; x < 100000; x++) work(x);
  return 0;
}

static void handle(int signal) { work(0), handled++; }

int main(void) {
  signal(SIGALRM, handle);
  setitimer(ITIMER_REAL, &(struct itimerval){{0, 500}, {0, 500}}, 0);
  for (int wave = 0; wave < 3; wave++) {
    pthread_t threads[8];
    for (int i = 0; i < 8; i++) pthread_create(&threads[i], 0, run, 0);
    if (!fork()) run(0), _exit(0);
    for (int i = 0; i < 8; i++) pthread_join(threads[i], 0);
  }
  run(0);
  while (wait(0) > 0) {}
  signal(SIGALRM, SIG_IGN);
  printf("%d\n", handled);
  fflush(stdout);
  raise(SIGKILL);
}
