// Two sides take turns through the kind of wait that MODE names, and only one of them works.
// Halving line B halves the time per operation, but only a profiler that sees the wait can tell.
#include "../truth/truth.h"
#include <linux/futex.h>
#include <poll.h>
#include <semaphore.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

typedef struct {
  pthread_mutex_t lock;
  pthread_cond_t changed;
  sem_t semaphore;
  int flag, ends[2], epoll;
  FILE *stream;
} Signal;

static Signal *signals;
static pthread_barrier_t barrier;
static long b;

static void post(Signal *s) {
  if (mode_is("condvar")) {
    pthread_mutex_lock(&s->lock);
    s->flag = 1;
    pthread_cond_signal(&s->changed);
    pthread_mutex_unlock(&s->lock);
  } else if (mode_is("semaphore") || mode_is("process")) {
    sem_post(&s->semaphore);
  } else if (mode_is("barrier")) {
    pthread_barrier_wait(&barrier);
  } else if (mode_is("futex")) {
    __atomic_store_n(&s->flag, 1, __ATOMIC_SEQ_CST);
    syscall(SYS_futex, &s->flag, FUTEX_WAKE_PRIVATE, 1);
  } else if (write(s->ends[1], "1234567\n", 8) != 8) {
    abort();
  }
}

static void await(Signal *s) {
  char message[9];
  int end = s->ends[0];
  if (mode_is("condvar")) {
    pthread_mutex_lock(&s->lock);
    while (!s->flag) pthread_cond_wait(&s->changed, &s->lock);
    s->flag = 0;
    pthread_mutex_unlock(&s->lock);
  } else if (mode_is("semaphore") || mode_is("process")) {
    sem_wait(&s->semaphore);
  } else if (mode_is("barrier")) {
    pthread_barrier_wait(&barrier);
  } else if (mode_is("futex")) {
    while (!__atomic_exchange_n(&s->flag, 0, __ATOMIC_SEQ_CST)) syscall(SYS_futex, &s->flag, FUTEX_WAIT_PRIVATE, 0, NULL);
  } else if (mode_is("stdio")) {
    if (!fgets(message, sizeof message, s->stream)) abort();
  } else {
    fd_set set = {0};
    FD_SET(end, &set);
    if (mode_is("select")) select(end + 1, &set, NULL, NULL, NULL);
    if (mode_is("poll")) poll(&(struct pollfd){end, POLLIN}, 1, -1);
    if (mode_is("epoll")) epoll_wait(s->epoll, &(struct epoll_event){0}, 1, -1);
    if (read(end, message, 8) != 8) abort();
  }
}

__attribute__((noinline)) static void *work(void *unused) {
  SPIN(b);  // LINE_B
  return NULL;
}

static void *serve(void *unused) {
  for (;;) {
    await(&signals[0]);
    work(NULL);
    post(&signals[1]);
  }
}

static void prepare(Signal *s) {
  sem_init(&s->semaphore, 1, 0);
  if (mode_is("eventfd")) s->ends[0] = s->ends[1] = eventfd(0, 0);
  else if (mode_is("socket") ? socketpair(AF_UNIX, SOCK_STREAM, 0, s->ends) : pipe(s->ends)) abort();
  s->stream = fdopen(s->ends[0], "r");
  s->epoll = epoll_create1(0);
  epoll_ctl(s->epoll, EPOLL_CTL_ADD, s->ends[0], &(struct epoll_event){EPOLLIN});
}

int main(void) {
  b = turns(8000, "CUT_B");
  signals = mmap(NULL, 2 * sizeof *signals, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  prepare(&signals[0]), prepare(&signals[1]);
  pthread_barrier_init(&barrier, NULL, 2);
  pthread_t thread;
  pid_t server = 0;
  if (!mode_is("process")) pthread_create(&thread, NULL, serve, NULL);
  else if (!(server = fork())) alarm(60), serve(NULL);

  for (double end = now() + setting("SECS", 1); now() < end; operation_done()) {
    if (mode_is("join")) {
      pthread_create(&thread, NULL, work, NULL);
      pthread_join(thread, NULL);
    } else if (mode_is("waitpid")) {
      if (!fork()) work(NULL), _exit(0);
      wait(NULL);
    } else {
      post(&signals[0]);
      await(&signals[1]);
    }
  }
  if (server) kill(server, SIGKILL), wait(NULL);
  printf("%.0f\n", setting("SECS", 1) * 1e9 / operations);
}
