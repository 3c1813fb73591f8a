// Every marker of whyprof.h. The argument says how many rounds each of two threads makes.
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <whyprof.h>

static long rounds;

static void round_of(long n) {
    volatile int turn;
    whyprof_span named;
    WHYPROF_SPAN("round");
    WHYPROF_BEGIN("request");
    named = whyprof_span_named(n % 2 ? "odd" : "even");
    if (n > 1) WHYPROF_COUNT("rows", 3);
    for (turn = 0; turn < 2000; turn++);
    whyprof_span_end(named);
    WHYPROF_END("request");
    WHYPROF_PROGRESS("rounds");
}

static void *work(void *unused) {
    long n;
    for (n = 0; n < rounds; n++) round_of(n);
    return unused;
}

int main(int count, char **arguments) {
    pthread_t other;
    rounds = atol(arguments[count - 1]);
    errno = 0;
    whyprof_span_end(WHYPROF_SPAN_BEGIN("warm-up"));
    round_of(0);
    if (errno || dlerror()) return 1;
    whyprof_start();
    pthread_create(&other, NULL, work, NULL);
    work(NULL);
    pthread_join(other, NULL);
    whyprof_stop();
    round_of(0);
    whyprof_start();
    whyprof_span_end(WHYPROF_SPAN_BEGIN("last"));
    return 0;
}
