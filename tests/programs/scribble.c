// Works for a moment, overwrites words all over whyprof's shared memory, and is killed soon after.
// The argument seeds that. It makes no call afterwards, so the agent has little chance to tidy up or to stumble.
#define _GNU_SOURCE
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum { PAGE = 4096, MOST_PAGES = 1 << 16 };
static unsigned long state, *pages[MOST_PAGES], page_count;
static unsigned char resident[1 << 20];

static unsigned long next(void) { return state ^= state << 13, state ^= state >> 7, state ^= state << 17; }

__attribute__((noipa)) void step_inner(int n) {
  for (volatile int turn = 0; turn < 2000; turn++);
  if (n % 50 == 0) usleep(100);
}

__attribute__((noipa)) void step(int n) { step_inner(n), free(strdup("x")); }

static void *work(void *unused) {
  for (int n = 0; n < 3000; n++) step(n);
  return unused;
}

static void find_pages(void) {
  char line[512], modes[5];
  unsigned long start, end;
  for (FILE *maps = fopen("/proc/self/maps", "r"); fgets(line, sizeof line, maps);) {
    if (!strstr(line, "/SYSV") || sscanf(line, "%lx-%lx %4s", &start, &end, modes) != 3 || modes[1] != 'w') continue;
    if (end - start > sizeof resident * PAGE || mincore((void *)start, end - start, resident)) continue;
    for (unsigned long page = 0; page < (end - start) / PAGE && page_count < MOST_PAGES; page++)
      if (resident[page] & 1) pages[page_count++] = (unsigned long *)(start + page * PAGE);
  }
}

int main(int count, char **words) {
  pthread_t other;
  pthread_create(&other, NULL, work, NULL);
  work(NULL);
  pthread_join(other, NULL);
  find_pages();
  if (!page_count) return 1;

  timer_t timer;
  timer_create(CLOCK_MONOTONIC, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL}, &timer);
  timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_nsec = 120000000}, NULL);
  state = atol(words[1]) * 0x9e3779b97f4a7c15UL + 1;
  // One in so many of the words in use is hit, and far fewer of the others.
  unsigned long rarity = 2UL << next() % 6;
  for (unsigned long page = 0; page < page_count; page++)
    for (volatile unsigned long *word = pages[page]; word < pages[page] + PAGE / 8; word++) {
      if (next() % (*word ? rarity : 16 * rarity)) continue;
      unsigned long odd[] = {0, -1UL, 1UL << 63, next(), next() >> next() % 64, *word ^ 1UL << next() % 64};
      *word = odd[next() % 6];
    }
  for (;;);
}
