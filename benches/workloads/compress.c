// compress FILE THREADS: each thread compresses FILE at several levels.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

static char input[1 << 25];
static size_t size;

static void* compress(void* unused) {
  size_t room = ZSTD_compressBound(size);
  char* output = malloc(room);
  for (int level = 1; level <= 13; level += 2) printf("%zu\n", ZSTD_compress(output, room, input, size, level));
  return 0;
}

int main(int count, char** arguments) {
  size = fread(input, 1, sizeof input, fopen(arguments[1], "rb"));
  int threads = atoi(arguments[2]);
  pthread_t started[threads];
  for (int i = 0; i < threads; i++) pthread_create(&started[i], 0, compress, 0);
  for (int i = 0; i < threads; i++) pthread_join(started[i], 0);
}
