// Branches whose weights are known, and the opposite of what a compiler would guess.
#include <stdio.h>
#include <stdlib.h>

static volatile int sink;

__attribute__((noinline)) void often(int i) { sink += i; }
__attribute__((noinline)) void seldom(int i) { sink ^= i; }

__attribute__((noinline)) void never(int i) {
  sink -= i;  // NEVER
}

static inline __attribute__((always_inline)) void inner(int i) {
  if (i % 4 == 0) {  // INNER
    sink = 3;        // QUARTER
  }
  sink = 4;
}

__attribute__((noinline)) void choose(int i) {
  if (i % 10 != 0) {  // CHOICE
    often(i);         // OFTEN
    sink = 1;
  } else {
    sink = 2;
    seldom(i);  // SELDOM
  }
  inner(i);
}

__attribute__((noinline)) void pick(int i) {
  switch (i % 6) {
    case 0: sink += 7; break;
    case 1: often(1); break;
    case 2: sink *= 3; break;
    case 3: seldom(2); break;
    case 4: sink |= 5; break;
    case 5: sink &= 9; break;
  }
}

static void (*volatile pointer)(int) = pick;

static void (*volatile table[4])(int) = {often, often, seldom, often};

__attribute__((noinline)) void dispatch(int i) {
  table[i % 4](i);
  sink = 5;
}

int main(int argc, char **argv) {
  int rounds = atoi(argv[1]);
  for (int i = 0; i < rounds; i++) {
    choose(i);
    if (argc > 2) pointer(i);
    dispatch(i);
    if (argc > 3) never(i);
  }
  puts("done");
}
