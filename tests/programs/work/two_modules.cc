// A program and, with -DLIBRARY, its library. They share the statics of an inline function.
#include "../../../crates/markers/include/whyprof.h"

inline __attribute__((always_inline)) void step() { WHYPROF_SPAN("step"); }
void step_in_library();

#ifdef LIBRARY
void step_in_library() { step(); }
#else
int main() {
  step();
  step_in_library();
}
#endif
