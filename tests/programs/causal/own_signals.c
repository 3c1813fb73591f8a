// The program handles, blocks and waits for every signal that it may, and gets only those that it sends.
// It also changes its group, which glibc does on all threads by a signal of its own.
#include "../awkward/awkward.h"
#include <time.h>

static volatile int caught[NSIG], done;

static void count(int signal) { caught[signal]++; }

static void burn(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 20; clock() < end;) continue;
}

static void *busy(void *unused) {
  while (!done) continue;
  return NULL;
}

int main(void) {
  stack_t stack;
  CHECK(!sigaltstack(NULL, &stack) && stack.ss_flags == SS_DISABLE);
  sigset_t all, pending;
  sigemptyset(&pending);
  sigfillset(&all);
  int handled[NSIG] = {0};
  for (int number = 1; number < NSIG; number++) handled[number] = signal(number, count) != SIG_ERR;
  pthread_t thread;
  pthread_create(&thread, NULL, busy, NULL);
  burn();
  for (int i = 0; i < 100; i++) CHECK(!setgid(getgid()));
  for (int number = 1; number < NSIG; number++) CHECK(!handled[number] || (!raise(number) && caught[number] == 1));
  sigprocmask(SIG_BLOCK, &all, NULL);
  burn();
  CHECK(!sigpending(&pending) && sigisemptyset(&pending));
  CHECK(sigtimedwait(&all, NULL, &(struct timespec){0, 1000000}) == -1 && errno == EAGAIN);
  done = 1;
  pthread_join(thread, NULL);
  return OK();
}
