// A switch and a nest of loops. The compiler copies the test that follows the switch into its cases.
#include <stdio.h>

static volatile int state;

__attribute__((noipa)) void choose(int turn) {
  switch (turn % 6) {
    case 0: state += 5; break;
    case 1: state *= 7; break;  // TIMES
    case 2: state -= 9; break;  // MINUS
    case 3: state |= 11; break;
    case 4: state &= 13; break;
  }
  if (turn < 0) puts("never");
}

__attribute__((noipa)) void nest(int turns) {
  for (int outer = 0; outer < turns; outer++)  // OUTER
    for (int inner = 0; inner < 10 * turns; inner++)  // INNER
      state += inner;
}

int main(void) {
  for (int turn = 0; turn < 600; turn++) choose(turn);
  nest(5), printf("%d\n", state);
}
