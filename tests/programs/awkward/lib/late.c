// Most programs end before the first scheduler tick, and so before any timed burst. With AWKWARD_LATE set, `main`
// begins anywhere between two later ticks.
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

int __real_main(int, char **, char **);

int __wrap_main(int count, char **words, char **environment) {
  if (getenv("AWKWARD_LATE"))
    for (clock_t end = clock() + 4000 + getpid() * 2654435761u % 4000; clock() < end;) {}
  return __real_main(count, words, environment);
}
