// For the given milliseconds of CPU time in each of two threads, does all that makes it hard to switch code under a
// running program, and checks each result.
#include <algorithm>
#include <csetjmp>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <dlfcn.h>
#include <execinfo.h>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>

#define CHECK(truth) ((truth) ? (void)0 : (printf("failed: %s\n", #truth), exit(1)))
#define APART __attribute__((noipa))

APART static void spin(int steps) {
  for (volatile int step = 0; step < steps; step = step + 1) {}
}

struct Slow {
  int &undone;
  ~Slow() { spin(2000), undone++; }
};

APART static void thrower(int depth, int &undone) {
  Slow slow{undone};
  depth ? thrower(depth - 1, undone) : throw std::string("thrown");
}

APART static void exceptions() {
  int undone = 0;
  try {
    thrower(5, undone);
  } catch (const std::string &text) {
    CHECK(text == "thrown" && undone == 6);
  }
}

APART static void leap(jmp_buf *to) { spin(3000), longjmp(*to, 7); }

APART static void jumps() {
  jmp_buf back;
  if (setjmp(back) != 7) leap(&back);
}

static thread_local ucontext_t outer, inner;
static thread_local int turns;
static void coroutine() {
  for (;;) spin(500), turns++, swapcontext(&inner, &outer);
}

APART static void coroutines() {
  static thread_local char stack[1 << 16];
  getcontext(&inner);
  inner.uc_stack = {stack, 0, sizeof stack};
  makecontext(&inner, coroutine, turns = 0);
  for (int turn = 0; turn < 9; turn++) swapcontext(&outer, &inner);
  CHECK(turns == 9);
}

extern "C" APART int by_value(const void *one, const void *other) { return *(int *)one - *(int *)other; }

APART static void callbacks() {
  int values[300];
  for (int at = 0; at < 300; at++) values[at] = at * 7 % 300;
  qsort(values, 300, sizeof(int), by_value);
  CHECK(std::is_sorted(values, values + 300));
}

// The carry flag and the red zone both live across the head of a loop.
APART static void carries() {
  volatile long kept = 42;
  long sum = 0, left = 20000;
  asm volatile("stc; 1: adc $0, %0; stc; dec %1; jnz 1b" : "+r"(sum), "+r"(left)::"cc");
  if (sum != 20000 || kept != 42) __builtin_trap();
}

static thread_local volatile int handled;
static void handler(int) { spin(3000), handled = 1; }

APART static void libraries() {
  void *library = dlopen("libz.so.1", RTLD_NOW);
  CHECK(library);
  auto adler = (unsigned long (*)(unsigned long, const char *, unsigned))dlsym(library, "adler32");
  for (int time = 0; time < 2000; time++) CHECK(adler(1, "abc", 3) == 0x24d0127);
  dlclose(library);
}

static void work(long milliseconds, bool is_first) {
  void *frames[64];
  timespec used{};
  for (int round = 0; used.tv_sec * 1000 + used.tv_nsec / 1000000 < milliseconds; round++) {
    exceptions(), jumps(), coroutines(), callbacks(), carries();
    handled = 0, raise(SIGUSR1), CHECK(handled);
    CHECK(backtrace(frames, 64) >= 3);
    if (round % 16 == 0) libraries(), CHECK(usleep(1) == 0);
    if (int status; is_first && round % 64 == 0) {
      if (fork() == 0) callbacks(), _exit(3);
      CHECK(wait(&status) > 0 && WEXITSTATUS(status) == 3);
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
  }
}

int main(int, char **words) {
  signal(SIGUSR1, handler);
  std::thread second(work, atol(words[1]), false);
  work(atol(words[1]), true);
  second.join();
  puts("OK");
}
