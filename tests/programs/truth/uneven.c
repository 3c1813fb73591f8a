// The thread that makes progress (line B) has a core to itself. Three others (line A) crowd the second core.
#include "truth.h"

static long a, b, c;

static void *crowd(void *unused) {
  for (;;) {
    SPIN(a);  // LINE_A
    SPIN(c);
  }
}

static void *alone(void *unused) {
  for (;;) {
    SPIN(b);  // LINE_B
    SPIN(c);
    operation_done();
  }
}

int main(void) {
  a = turns(400, "CUT_A"), b = turns(400, "CUT_B"), c = turns(200, "CUT_C");
  start(alone);
  for (int i = 0; i < 3; i++) pin(start(crowd), 1);
  return measure();
}
