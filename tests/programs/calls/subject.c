// subject SCENE [NUMBER]: makes a known set of calls to callee.c, libc and libm.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

int trivial(int);
int calls_itself(int);
void nothing(void);
void spin(long);
void nap(long);
void stall(long, long);
void around(long, void (*)(void));
void* who_called(void);
void* ends_in_who_called(void);

#define MS 1000000L
#define TIMES(n) for (long i = 0; i < (n); i++)
#define CHECK(x) (x) ? 0 : (printf("FAIL %s\n", #x), exit(1))

static long number;
static jmp_buf out;
static int (*volatile table[])(int) = {trivial};
static volatile double real;

static long now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * 1000000000 + time.tv_nsec;
}

// What the kernel says that this thread has waited for a core.
static long waited(void) {
  long ns = 0;
  FILE* file = fopen("/proc/thread-self/schedstat", "r");
  CHECK(fscanf(file, "%*d %ld", &ns) == 1);
  fclose(file);
  return ns;
}

static void* hot(void* unused) {
  TIMES(number) nothing();
  return 0;
}

// Prints the picoseconds that one call takes.
static void per_call(int threads) {
  pthread_t others[2];
  long began = now();
  TIMES(threads) pthread_create(&others[i], 0, hot, 0);
  TIMES(threads) pthread_join(others[i], 0);
  printf("%ld\n", (now() - began) * 1000 / number);
}

static void ways(void) {
  int (*looked_up)(int) = dlsym(RTLD_DEFAULT, "trivial");
  double (*cosine)(double) = dlsym(RTLD_DEFAULT, "cos");
  CHECK(looked_up == trivial && table[0] == trivial);
  TIMES(1000) CHECK(trivial(i) + looked_up(i) + table[0](i) + calls_itself(i) == 4 * i + 1);
  TIMES(1000) real = cosine(i) + exp(real / 9) + strlen((char*)&out);
  void* (*copy)(void*, const void*, size_t) = dlsym(RTLD_DEFAULT, "memmove");
  TIMES(1000) copy(out, &number, 8), mempcpy(out, &number, 8), memmove(out, &number, 8);
  char name[] = "getsie";
  name[5]--;
  CHECK(dlsym(RTLD_DEFAULT, name));
}

static void crowd(void) {
  pthread_t threads[4];
  TIMES(3) if (!fork()) break;
  TIMES(30) {
    TIMES(4) pthread_create(&threads[i], 0, hot, 0);
    TIMES(4) pthread_join(threads[i], 0);
  }
  while (wait(0) > 0) continue;
}

// Children that libc's `fork` knows nothing of. The first calls use up the timed ones, which would notice a fork.
static void raw_forks(void) {
  long clone_args[8] = {[4] = SIGCHLD};
  CHECK(syscall(SYS_clone3, 0, sizeof clone_args) < 0);
  nothing();
  if (syscall(SYS_fork) && syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0))
    if (syscall(SYS_clone3, clone_args, sizeof clone_args) < 0) fork();  // Containers often forbid clone3.
  TIMES(number) nothing();
  while (wait(0) > 0) continue;
}

static void inner(void) { spin(2 * MS); }

static void times(void) {
  TIMES(20) around(MS, inner);
  TIMES(20) nap(2 * MS);
}

static void jump(void) { longjmp(out, 1); }

static void delicate(void) {
  Dl_info own, seen;
  dladdr(delicate, &own);
  TIMES(500) CHECK(dladdr(i % 2 ? who_called() : ends_in_who_called(), &seen) && seen.dli_fbase == own.dli_fbase);
  feclearexcept(FE_ALL_EXCEPT);
  TIMES(5000) trivial(i);
  CHECK(!fetestexcept(FE_ALL_EXCEPT));
  feenableexcept(FE_ALL_EXCEPT);
  TIMES(5000) trivial(i);
  fedisableexcept(FE_ALL_EXCEPT);
  for (volatile int i = 0; i < 50000; i++)
    if (!setjmp(out)) around(0, jump);
}

static void stalls(void) {
  TIMES(10000000) stall(i == 3000000 ? number * MS : 0, i == 7000000 ? number * MS : 0);  // STALL
}

static void slowing(void) {
  TIMES(20000000) stall(0, 0);
  TIMES(100) stall(5 * MS, 0);
}

// Prints what the kernel says of the time in `spin`.
static void contended(void) {
  long before = waited();
  TIMES(100) spin(MS);
  printf("%ld\n", waited() - before);
}

static void phases(void) {
  TIMES(1000) getuid();
  TIMES(300) nap(10 * MS), getppid();
  TIMES(1000) getgid();
}

// The functions of the study. Each prints what the kernel says of the wait for a core.
#define STUDY(scene, call)                \
  if (!strcmp(arguments[1], scene)) {     \
    long before = waited();               \
    TIMES(number) call;                   \
    printf("%ld\n", waited() - before);   \
  }

int main(int count, char** arguments) {
  static char from[4096], to[4096];
  static void* blocks[1024];
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  FILE* zeroes = fopen("/dev/zero", "r");
  number = count > 2 ? atol(arguments[2]) : 0;
#define SCENE(name, call) \
  if (!strcmp(arguments[1], name)) call
  SCENE("one-thread", per_call(1));
  SCENE("two-threads", per_call(2));
  SCENE("ways", ways());
  SCENE("crowd", crowd());
  SCENE("raw-forks", raw_forks());
  SCENE("times", times());
  SCENE("delicate", delicate());
  SCENE("stalls", stalls());
  SCENE("slowing", slowing());
  SCENE("contended", contended());
  SCENE("phases", phases());
  STUDY("trivial", trivial(i));
  STUDY("exp", real = exp(i % 1000 / 100.0));
  STUDY("pthread_mutex_unlock", (pthread_mutex_lock(&mutex), pthread_mutex_unlock(&mutex)));
  STUDY("malloc", (free(blocks[i % 1024]), blocks[i % 1024] = malloc(i * 7919 % 2000)));
  STUDY("memcpy", memcpy(to, from, i * 7919 % 4096));
  STUDY("fread", CHECK(fread(to, 256, 1, zeroes)));
}
