// The library that subject.c calls. Its functions take known times.
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static long cpu_ns(void) {
  struct timespec now;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return now.tv_sec * 1000000000 + now.tv_nsec;
}

int trivial(int x) { return x; }

// Nothing takes its address, so it is called through the PLT proper.
void nothing(void) {}

// Runs for that much CPU time, nearly all of it in its own code.
void spin(long ns) {
  for (long end = cpu_ns() + ns; cpu_ns() < end;)
    for (volatile int i = 0; i < 20000; i++) continue;
}

void nap(long ns) { nanosleep(&(struct timespec){0, ns}, 0); }

// Quick, unless it is told to sleep or to spin.
void stall(long sleep_ns, long spin_ns) {
  if (sleep_ns) nap(sleep_ns);
  if (spin_ns) spin(spin_ns);
}

void around(long ns, void (*callback)(void)) {
  spin(ns);
  callback();
  asm volatile("");
}

int calls_itself(int x) { return trivial(x) + 1; }

void* allocate(void) {
  void* volatile memory = malloc(1);
  return memory;
}

void* who_called(void) { return __builtin_return_address(0); }

void* ends_in_who_called(void) { return who_called(); }
