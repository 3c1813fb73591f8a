// Thousands of threads come and go, and the process's mappings, descriptors and timers do not pile up.
#include "../awkward/awkward.h"

static void *nothing(void *unused) { return NULL; }

static int lines(const char *path) {
  FILE *file = fopen(path, "r");
  int count = 0;
  for (int c; file && (c = getc(file)) != EOF;) count += c == '\n';
  if (file) fclose(file);
  return count;
}

int main(void) {
  int first_free = dup(0), mappings = lines("/proc/self/maps");
  close(first_free);
  for (int i = 0; i < 500; i++) {
    pthread_t threads[4];
    for (int j = 0; j < 4; j++) CHECK(!pthread_create(&threads[j], NULL, nothing, NULL));
    for (int j = 0; j < 4; j++) pthread_join(threads[j], NULL);
  }
  for (int i = 0; i < 20; i++) CHECK(system("exit 3") == 3 << 8);
  CHECK(dup(0) == first_free && lines("/proc/self/maps") < mappings + 40 && lines("/proc/self/timers") < 10);
  return OK();
}
