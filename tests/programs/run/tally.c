// Most of the time is in one line of churn, and the rest in the C library below spell. It ends with status 3.
#include <stdio.h>
#include <stdlib.h>

__attribute__((noipa)) static unsigned long churn(unsigned long x, long turns) {
  do { x = x * 6364136223846793005UL + (x >> 7); } while (--turns);  // HOT
  return x;
}

__attribute__((noipa)) static int spell(unsigned long x) {
  char text[32];
  int length = 0;
  for (int i = 0; i < 2000; i++) length += snprintf(text, sizeof text, "%lu", x + i);
  return length;
}

int main(int count, char **words) {
  unsigned long x = 1;
  for (int round = atoi(words[1]); round > 0; round--) x = churn(x, 600000) + spell(x);
  puts(x ? "done" : "zero");
  return 3;
}
