// A coroutine is resumed on another thread in the middle of a path, where its sum is not.
#include <pthread.h>
#include <stdio.h>
#include <ucontext.h>

static ucontext_t outside, inside;
static volatile unsigned sink;
static char stack[1 << 16];
__attribute__((noinline)) static void yield(void) { swapcontext(&inside, &outside); }

#define TEST(bit) if (x >> bit & 1) sink += bit, yield();
static void body(void) {
  for (unsigned x = 0;; x += 37) { TEST(0) TEST(1) TEST(2) TEST(3) TEST(4) TEST(5) TEST(6) TEST(7) TEST(8) }
}

__attribute__((noipa)) static void* resume(void* unused) {
  swapcontext(&outside, &inside);
  return 0;
}

int main(void) {
  getcontext(&inside);
  inside.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof stack};
  makecontext(&inside, body, 0);
  for (int turn = 0; turn < 500; turn++) {
    pthread_t thread;
    resume(0);
    pthread_create(&thread, 0, resume, 0);
    pthread_join(thread, 0);
  }
  printf("%u\n", sink);
}
