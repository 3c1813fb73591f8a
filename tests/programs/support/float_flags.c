// Does no floating-point arithmetic, and checks that no flag says otherwise.
#include "../awkward/awkward.h"
#include <fenv.h>

int main(void) {
  feclearexcept(FE_ALL_EXCEPT);
  for (volatile int turn = 0; turn < 3000000; turn++) continue;
  CHECK(!fetestexcept(FE_ALL_EXCEPT));
  return OK();
}
