// Two threads call a tiny function without a break, until the function's code is the file's again.
// With an argument, the program first makes that code writable, and at the end writes to it.
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

extern char __executable_start[];

__attribute__((noipa, aligned(16))) long tiny(long n) {
    __asm__ volatile("push %%rbx; pop %%rbx; .nops 64" ::: "memory");
    return n + 1;
}

__attribute__((noipa, aligned(16))) void batch(void) {
    long n = 0;
    for (int turn = 0; turn < 20000; turn++) n = tiny(n);
    if (n != 20000) abort();
    __asm__ volatile(".nops 64");
}

static void *hurry(void *unused) {
    for (;;) batch();
}

static int is_original(void *code) {
    char original[16];
    int file = open("/proc/self/exe", O_RDONLY);
    if (pread(file, original, sizeof original, (char *)code - __executable_start) != sizeof original) abort();
    close(file);
    return !memcmp(original, code, sizeof original);
}

int main(int count, char **arguments) {
    if (count > 1 && mprotect((void *)((long)tiny & -4096L), 4096, PROT_READ | PROT_WRITE | PROT_EXEC)) abort();
    int was_original = is_original(tiny);
    pthread_t thread;
    for (int started = 0; started < 2; started++) pthread_create(&thread, NULL, hurry, NULL);
    for (time_t end = time(NULL) + 30; !is_original(tiny) && time(NULL) < end;) usleep(10000);
    usleep(100000);
    if (count > 1) *(volatile char *)tiny = *(char *)tiny;
    printf("tiny %d, then %d; batch %d\n", was_original, is_original(tiny), is_original(batch));
}
