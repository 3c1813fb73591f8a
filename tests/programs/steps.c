// steps HOW [N]: calls `step`, which calls the C library's `labs`, in one of several ways. It prints how often.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CHECK(holds) ((holds) ? (void)0 : (printf("failed: %s\n", #holds), exit(1)))

extern char __executable_start[], etext[];
static atomic_long *steps;
static pthread_barrier_t all_there;
static __thread void *caller;
static atomic_int at_home;

__attribute__((noipa)) void step(void) {
  caller = __builtin_return_address(0);
  *steps += labs(-1);
}

// Runs for long enough to be sampled.
__attribute__((noipa)) void burn(void) {
  for (clock_t end = clock() + CLOCKS_PER_SEC / 16; clock() < end;)
    for (volatile int turn = 0; turn < 10000000; turn++) {}
}

static void *step_once(void *unused) { return step(), unused; }
static void *step_and_wait(void *unused) { return step(), pthread_barrier_wait(&all_there), unused; }

static void threads(long count, void *(*body)(void *)) {
  pthread_t all[count];
  pthread_attr_t small;
  pthread_attr_init(&small), pthread_attr_setstacksize(&small, 64 << 10);
  pthread_barrier_init(&all_there, NULL, count);
  for (long i = 0; i < count; i++) CHECK(!pthread_create(&all[i], &small, body, NULL));
  for (long i = 0; i < count; i++) pthread_join(all[i], NULL);
}

// All live at once, and some go on as another program.
static void children(long count) {
  int gate[2], status;
  CHECK(!pipe(gate));
  for (long i = 0; i < count; i++)
    if (!fork()) {
      step(), close(gate[1]), CHECK(!read(gate[0], &status, 1));
      if (i % 50 == 0) execlp("true", "true", NULL);
      _exit(0);
    }
  close(gate[1]);
  for (long i = 0; i < count; i++) CHECK(wait(&status) > 0 && !status);
}

static long status_kib(const char *field) {
  char line[256];
  long kib = -1;
  FILE *status = fopen("/proc/self/status", "r");
  while (fgets(line, sizeof line, status))
    if (!strncmp(line, field, strlen(field))) kib = atol(line + strlen(field));
  return fclose(status), kib;
}

static void locked(void) {
  CHECK(!mlockall(MCL_CURRENT));
  CHECK(status_kib("VmLck:") > 1000 && status_kib("VmLck:") < 8000);
  // Memory to come is locked only within the limit, which is too small for the counters of paths.
  if (!geteuid()) CHECK(!mlockall(MCL_CURRENT | MCL_FUTURE));
  threads(8, step_and_wait);
  CHECK(status_kib("VmLck:") < 8000 && status_kib("VmRSS:") < 40000);
}

static const rlim_t LIMIT = 128 << 20;

// Has all the room that the limit on `resource` gives, and no more.
static void within_limit(int resource) {
  struct rlimit limit;
  CHECK(!getrlimit(resource, &limit) && limit.rlim_cur == LIMIT && limit.rlim_max == LIMIT);
  threads(8, step_and_wait);
  void *most = malloc(LIMIT / 4 * 3);
  CHECK(most && (resource == RLIMIT_DATA || !malloc(LIMIT / 2)));
  free(most);
  CHECK(setrlimit(resource, &(struct rlimit){2 * LIMIT, LIMIT}));
  CHECK(!geteuid() || setrlimit(resource, &(struct rlimit){LIMIT, 2 * LIMIT}));
}

static void limited(int resource) {
  CHECK(!setrlimit(resource, &(struct rlimit){LIMIT, LIMIT}));
  within_limit(resource);
}

// Whether `code` leads to `mlockall` or `prlimit64`, whose hooks stay. Their numbers are loaded first.
static int is_lasting_hook(const char *code) {
  return memmem(code - 16, 24, "\xb8\x97\0\0\0", 5) || memmem(code - 16, 24, "\xb8\x2e\1\0\0", 5);
}

// Whether the code around `address` is mapped from its file, and holds what that does.
static int is_as_in_file(void *address) {
  char line[512], path[400], *start, *end;
  long offset, found = 0, changed = 0;
  FILE *maps = fopen("/proc/self/maps", "r");
  while (fgets(line, sizeof line, maps))
    if (sscanf(line, "%p-%p %*s %lx %*s %*s %399s", &start, &end, &offset, path) == 4 && start <= (char *)address &&
        (char *)address < end) {
      int file = open(path, O_RDONLY);
      char *stored = mmap(NULL, end - start, PROT_READ, MAP_PRIVATE, file, offset);
      for (long at = 0; stored != MAP_FAILED && at < end - start; at++)
        changed += stored[at] != start[at] && !is_lasting_hook(stored + at);
      found = stored != MAP_FAILED;
      munmap(stored, end - start), close(file);
    }
  return fclose(maps), found && !changed;
}

// It never leaves its loop, and tells when that runs in the program's own code.
static void *serve(void *unused) {
  for (int told = 0;;) {
    step();
    if (!told && (char *)caller >= __executable_start && (char *)caller < etext) told = ++at_home;
  }
  return unused;
}

// Serves until it has its own code back.
static void server(void) {
  pthread_t thread;
  for (int i = 0; i < 2; i++) CHECK(!pthread_create(&thread, NULL, serve, NULL));
  while (at_home < 2 || !is_as_in_file(step) || !is_as_in_file(dlsym(RTLD_DEFAULT, "fork"))) usleep(20000);
  threads(2, step_once), children(2);
}

static void acknowledge(int number) { CHECK(write(1, "told\n", 5) == 5 && number); }

int main(int count, char **words) {
  const char *how = words[1];
  long times = count > 2 ? atol(words[2]) : 1000;
  steps = mmap(NULL, sizeof *steps, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  alarm(90);
  signal(SIGUSR1, acknowledge);
  if (!strcmp(how, "daemon")) CHECK(!daemon(1, 1)), alarm(90), usleep(300000);
  burn();
  if (!strcmp(how, "threads")) threads(times, step_and_wait);
  else if (!strcmp(how, "short")) for (long i = 0; i < times; i += 4) threads(4, step_once);
  else if (!strcmp(how, "children")) children(times);
  else if (!strcmp(how, "locked")) locked();
  else if (!strcmp(how, "limited")) limited(RLIMIT_AS);
  else if (!strcmp(how, "data-limited")) limited(RLIMIT_DATA);
  else if (!strcmp(how, "inherited")) within_limit(RLIMIT_AS);
  else if (!strcmp(how, "server")) server();
  else for (long i = 0; i < times; i++) step();
  printf("%ld %d\n", (long)*steps, getpid()), fflush(stdout);
  // It goes on until its input ends.
  if (!strcmp(how, "wait")) while (getchar() != EOF) {}
}
