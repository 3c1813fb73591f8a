// Each round of the loop runs the same four paths: those of a, b and c, and its own.
#include <stdio.h>
#include <stdlib.h>

static volatile unsigned long sum;
__attribute__((noipa)) void a(void) { sum += 1; }
__attribute__((noipa)) void b(void) { sum += 2; }
__attribute__((noipa)) void c(void) { sum += 3; }

__attribute__((noipa)) void rounds(long left) {
  do {
    a(), b(), c();
  } while (--left);
  sum += 4;
}

int main(int count, char **words) {
  rounds(atol(words[count - 1]));
  printf("%lu\n", sum);
}
