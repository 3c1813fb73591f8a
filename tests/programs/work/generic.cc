// Templates, and exceptions that pass through measured functions.
#include <unistd.h>
#include <whyprof.h>

namespace shop {
template <class T> struct Queue {
    volatile T last;
    __attribute__((noipa)) void push(T item) {
        WHYPROF_SPAN("checking");
        if (item < 0) throw item;
        last = item;
    }
};
}

int main() {
    shop::Queue<int> ints;
    shop::Queue<double> doubles;
    int caught = 0;
    for (int n = 0; n < 40000; n++) {
        try { ints.push(-1); } catch (int) { caught++; }
        if (n == 0) usleep(400000);
    }
    for (int n = 0; n < 3; n++) doubles.push(n);
    return caught != 40000;
}
