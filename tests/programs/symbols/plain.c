// Tests find lines by the comments that end them.
#include <stdio.h>
#include <stdlib.h>

volatile long sink;

static inline __attribute__((always_inline)) void leaf(long n) {
    sink = n * 7; // leaf
}

static inline __attribute__((always_inline)) void middle(long n) {
    leaf(n + 1); // calls leaf
}

static __attribute__((noinline)) void spin(long rounds, long step) {
    for (long i = 0; i < rounds; i++) { // loop
        sink += step; // body
        middle(i); // calls middle
    }
    sink = 1; // after
}

// blank

__attribute__((noinline)) void unused(void) {
    sink = 99; // unused
}

int main(int argc, char **argv) {
    spin(atol(argc > 1 ? argv[1] : "10"), 3);
    leaf(argc);
    puts("done"); // prints
    return 0;
}
