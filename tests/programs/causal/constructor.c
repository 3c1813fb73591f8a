// A library that changes the environment before main, which makes glibc copy it.
#include <stdlib.h>

__attribute__((constructor)) static void before_main(void) { setenv("CONSTRUCTED", "yes", 1); }
