// Functions whose names take work. Tests find lines by the comments that end them.
#include <algorithm>
#include <vector>

#define INLINE inline __attribute__((always_inline))
volatile long sink;

namespace shop {
static INLINE void local(long n) {
    sink = n + 1; // local
}

namespace {
struct Till {
    INLINE void ring(long n) {
        sink = n + 2; // hidden
    }
};
}

template <typename T> struct Cart {
    __attribute__((noinline)) void add(T item) {
        sink = item + 3; // template
    }
};

__attribute__((noinline)) void open(long n) {
    local(n);
    Till().ring(n);
    auto twice = [](long m) __attribute__((always_inline)) {
        sink = m * 2; // lambda
    };
    twice(n);
}
}

int main(int argc, char **) {
    shop::open(argc);
    shop::Cart<int>().add(argc);
    shop::Cart<long>().add(argc);
    std::vector<long> numbers(argc * 100, long(sink));
    std::sort(numbers.begin(), numbers.end());
    return numbers[0] == 0;
}
