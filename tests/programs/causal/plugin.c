// Built with -DPLUGIN it is a library that does the work, and otherwise a program that loads it late.
#include "../truth/truth.h"

#ifdef PLUGIN
void work(void) {
  SPIN(300000);  // LINE_B
  operation_done();
}
#else
int main(void) {
  void (*work)(void) = dlsym(dlopen("./libplugin.so", RTLD_NOW), "work");
  for (double end = now() + setting("SECS", 1); now() < end;) work();
}
#endif
