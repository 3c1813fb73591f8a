// Control flow of every shape that a C compiler emits. It prints a checksum, and leaves each call by returning.
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#define APART __attribute__((noinline))

static unsigned state = 1;
static volatile unsigned sink;
APART static unsigned next(void) { return (state = state * 1103515245 + 12345) >> 16; }
APART __attribute__((cold)) static void rarely(unsigned x) { sink += x; }

APART static unsigned switches(int rounds) {
  unsigned sum = 0;
  while (rounds--) switch (next() % 9) {
      case 0: sum += 3;  // falls through
      case 1: sum ^= next(); break;
      case 2: rarely(sum); continue;
      case 3:
        switch (next() & 7) {
          case 0: sum++; break;
          case 1: sum *= 3; break;
          case 2: sum -= next(); break;
          case 3: sum >>= 1; break;
          case 4: sink = sum; break;
          case 5: case 6: case 7: sum += sink; break;
          default: __builtin_unreachable();
        }
        break;
      case 5: sum *= 7; break;
      case 6: if (sum % 101 == 0) return sum; break;
      case 7: sink++;
    }
  return sum;
}

APART static unsigned dispatches(int rounds) {
  static void* const labels[] = {&&add, &&twice, &&call, &&empty, &&again};
  unsigned sum = 0;
#define DISPATCH goto* labels[next() % 5]
  DISPATCH;
add: sum += 3; DISPATCH;
twice: sum *= 2; if (sum & 8) sink++; DISPATCH;
empty:
call: sum ^= next(); DISPATCH;
again: if (--rounds) DISPATCH;
  return sum;
}

APART static unsigned irreducible(unsigned x) {
  if (x & 1) goto second;
first: x += next() % 7; sink = x;
second: x ^= next();
  if (x % 5) goto first;
  return x;
}

#define TEST(bit) if (x >> bit & 1) sink += bit; else if (next() & 1) sink ^= x;
APART static void billions(unsigned x) {
  TEST(0) TEST(1) TEST(2) TEST(3) TEST(4) TEST(5) TEST(6) TEST(7) TEST(8) TEST(9) TEST(10) TEST(11) TEST(12)
  TEST(13) TEST(14) TEST(15) TEST(16) TEST(17) TEST(18) TEST(19) TEST(20) TEST(21) TEST(22) TEST(23)
}

APART static unsigned recurses(unsigned depth) {
  unsigned sum = next() & 1 ? 1 : sink;
  if (depth && next() % 3) sum += recurses(depth - 1);
  if (depth && next() % 3) sum += recurses(depth - 1);
  return sum & 2 ? sum : sum + next();
}

APART static unsigned odd_frame(unsigned size) {
  _Alignas(64) volatile char aligned[64];
  char* stretched = alloca(size + 1);
  memset(stretched, 1, size + 1);
  aligned[size % 64] = 2;
  for (int i = 0; i < 5; i++) {
    if (next() & 1) sink += stretched[size / 2];
    if (next() & 2) sink += aligned[size % 64];
    if (next() & 4) sink--;
  }
  return sink;
}

// A leaf keeps its array in the red zone, and its comparisons feed several branches each.
APART static unsigned leaf(unsigned a, unsigned b) {
  volatile unsigned kept[8] = {a, b};
  for (unsigned i = 2; i < 8; i++) {
    if (a < b) kept[i] = a += kept[i - 1] % 5;
    else if (a > b) kept[i] = b += kept[i - 2] % 9;
    if (a & 1) kept[0]++;
    if (b & 2) kept[1]--;
  }
  return kept[0] + kept[1] + kept[7];
}

static unsigned (*volatile pointer)(unsigned) = irreducible;
APART static unsigned tail_calls(unsigned x) { return x % 3 == 0 ? pointer(x) : x % 3 == 1 ? recurses(3) : x; }
static int compare(const void* a, const void* b) { return *(int*)a < *(int*)b ? -1 : *(int*)a > *(int*)b; }

int main(void) {
  unsigned sum = 0;
  for (int round = 0; round < 200; round++) {
    int numbers[20];
    for (int i = 0; i < 20; i++) numbers[i] = next() % 50;
    qsort(numbers, 20, sizeof *numbers, compare);
    billions(next() * 521);
    sum += switches(30) + dispatches(5) + odd_frame(next() % 300) + leaf(numbers[round % 20], 25) + tail_calls(next());
  }
  printf("%u\n", sum + sink);
}
