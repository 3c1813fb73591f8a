/* touch MIB: writes to every page of so many mebibytes. */
#include <stdlib.h>

int main(int argc, char **argv) {
  long bytes = atol(argv[argc - 1]) << 20;
  volatile char *memory = malloc(bytes);
  for (long at = 0; at < bytes; at += 4096) memory[at] = 1;
  return 0;
}
