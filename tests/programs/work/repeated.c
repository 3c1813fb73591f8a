// A line that the optimiser unrolls, in a function that is called at a steady rate.
#include <stdlib.h>
#include <unistd.h>

static volatile long sink;

__attribute__((noinline)) void step(long n) {
    for (long turn = 0; turn < 3000; turn++) sink += n;
}

__attribute__((noinline)) void batch(long size) {
#pragma GCC unroll 4
    for (long n = 0; n < size; n++) {
        step(n); // stepped
    }
    for (long n = 0; n < size; n++) sink ^= n * size;
    sink = getppid();
}

int main(int count, char **arguments) {
    for (long n = atol(arguments[count - 1]); n > 0; n--) batch(39 + count - 2);
    return 0;
}
