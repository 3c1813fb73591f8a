// A client (line A) hands each job to a worker (line B) and waits for it.
// MODE=semaphore: the worker is a thread. forked: a server process, over a socket. spawned: a new thread for each job.
#include "truth.h"
#include <semaphore.h>
#include <sys/socket.h>

static sem_t asked, answered;
static int ends[2];
static long a, b;

__attribute__((noinline)) static void *job(void *unused) {
  SPIN(b);  // LINE_B
  return NULL;
}

static void *worker(void *unused) {
  for (;;) sem_wait(&asked), job(NULL), sem_post(&answered);
}

static void *client(void *unused) {
  int forked = mode_is("forked"), spawned = mode_is("spawned");
  for (char byte;; operation_done()) {
    SPIN(a);  // LINE_A
    pthread_t thread;
    if (spawned) pthread_create(&thread, NULL, job, NULL), pthread_join(thread, NULL);
    else if (!forked) sem_post(&asked), sem_wait(&answered);
    else if (write(ends[0], &byte, 1) != 1 || read(ends[0], &byte, 1) != 1) abort();
  }
}

int main(void) {
  a = turns(300, "CUT_A"), b = turns(400, "CUT_B");
  sem_init(&asked, 0, 0), sem_init(&answered, 0, 0);
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends)) abort();
  if (mode_is("forked") && !fork()) {
    close(ends[0]);
    pin(pthread_self(), 1);
    for (char byte; read(ends[1], &byte, 1) == 1 && (job(NULL), send(ends[1], &byte, 1, MSG_NOSIGNAL) == 1);) continue;
    return 0;
  }
  start(client);
  start(worker);
  return measure();
}
