// Functions with known counts, durations and costs. The argument picks a scene.
#define _GNU_SOURCE
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noipa))
static volatile long sink, handled;
static jmp_buf back;

static inline __attribute__((always_inline)) long now(clockid_t clock) {
    struct timespec time;
    clock_gettime(clock, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

APART void spin(long ns) { for (long end = now(CLOCK_MONOTONIC) + ns; now(CLOCK_MONOTONIC) < end;); }
APART void burn(long ns) { for (long end = now(CLOCK_THREAD_CPUTIME_ID) + ns; now(CLOCK_THREAD_CPUTIME_ID) < end;); }
APART void nap(void) { usleep(5000); sink++; }
APART void tick(void) { sink++; }
APART void outer(void) { tick(); burn(1000000); tick(); sink++; }
APART long fib(long n) { long sum = n < 2 ? n : fib(n - 1) + fib(n - 2); sink++; return sum; }
APART void pong(long n);
APART void ping(long n) { if (n) pong(n - 1); }
APART void pong(long n) { if (n) ping(n - 1); }
APART void escape(void) { longjmp(back, 1); }
APART void through(void) { escape(); sink++; }
APART void crash(void) { spin(2000000); raise(SIGKILL); }

APART void touch(void) {
    char *pages = mmap(0, 64 << 12, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    for (int page = 0; page < 64; page++) pages[page << 12] = 1;
    munmap(pages, 64 << 12);
}

APART void allocate(void) {
    void *volatile none = 0, *volatile blocks[] = {malloc(100), calloc(3, 10), realloc(none, 7)};
    for (int block = 0; block < 3; block++) free(blocks[block]);
}

// Its loop starts at its first instruction, and its caller relies on r11, as gcc's -fipa-ra allows.
__asm__(".text; .type countdown, @function; countdown: .cfi_startproc; lea -1(%rdi), %rdi; test %rdi, %rdi\n"
        "jnz countdown; ret; .cfi_endproc; .size countdown, . - countdown; .p2align 4");
APART long keeps_r11(void) {
    long kept;
    __asm__ volatile("sub $128, %%rsp; mov $77, %%r11d; mov $9, %%edi; call countdown; add $128, %%rsp; mov %%r11, %0"
                     : "=r"(kept) : : "r11", "rdi", "cc");
    return kept;
}

static void *ticker(void *ticks) { for (long n = 0; n < (long)ticks; n++) tick(); return 0; }
static void on_alarm(int number) { (void)number; handled++; tick(); }

int main(int count, char **arguments) {
    const char *scene = arguments[count - 1];
    if (!strcmp(scene, "threads") || !strcmp(scene, "crash")) {
        pthread_t threads[16];
        for (long n = 0; n < 16; n++) pthread_create(&threads[n], 0, ticker, (void *)50000);
        for (long n = 0; n < 16; n++) pthread_join(threads[n], 0);
        if (!fork()) _exit(ticker((void *)1000) != 0);
        wait(0);
        if (*scene == 'c') crash();
    } else if (!strcmp(scene, "durations")) {
        for (int n = 0; n < 1000; n++) spin(n == 500 ? 20000000 : n % 5 ? 20000 : 200000);
    } else if (!strcmp(scene, "nesting")) {
        for (int n = 0; n < 40; n++) outer();
        fib(15), ping(99);
    } else if (!strcmp(scene, "longjmp")) {
        for (volatile int n = 0; n < 50000; n++) if (!setjmp(back)) through();
        for (int n = 0; n < 10; n++) outer();
    } else if (!strcmp(scene, "costs")) {
        for (int n = 0; n < 10; n++) burn(2000000), nap(), touch(), allocate();
    } else if (!strcmp(scene, "signals")) {
        signal(SIGALRM, on_alarm);
        setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, 0);
        ticker((void *)2000000);
        signal(SIGALRM, SIG_IGN);
        printf("%ld\n", 2000000 + handled);
    } else if (!strcmp(scene, "registers")) {
        feclearexcept(FE_ALL_EXCEPT);
        for (int n = 0; n < 5; n++) if (keeps_r11() != 77 || fetestexcept(FE_ALL_EXCEPT)) return 1;
    } else if (!strcmp(scene, "phases")) {
        tick(), usleep(1200000);
        ticker((void *)10), usleep(1600000);
        ticker((void *)100);
    }
    return 0;
}
