// Two named threads with a function each. The second's name is markup and a terminal escape. It ends with status 3.
#define _GNU_SOURCE
#include <pthread.h>
#include <unistd.h>

__attribute__((noipa)) static void dig(void) {
  for (volatile int turn = 0; turn < 1000000; turn++);
}

__attribute__((noipa)) static void carry(void) {
  for (volatile int turn = 0; turn < 1000000; turn++);
  getppid();
}

static void *work(void *task) {
  pthread_setname_np(pthread_self(), task == dig ? "digger" : "<img src=x>\33[2J");
  for (int round = 0; round < 300; round++) ((void (*)(void))task)(), usleep(2000);
  return NULL;
}

int main(void) {
  pthread_t one, other;
  pthread_create(&one, NULL, work, dig);
  pthread_create(&other, NULL, work, carry);
  pthread_join(one, NULL);
  pthread_join(other, NULL);
  return 3;
}
