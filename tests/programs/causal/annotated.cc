// Annotated with Coz's own header. Its time is in the standard library, inlined and not.
#include <coz.h>

#include <algorithm>
#include <chrono>
#include <random>
#include <vector>

namespace shop {
__attribute__((noinline)) unsigned serve(std::vector<unsigned> &orders, std::mt19937 &random) {
  std::generate(orders.begin(), orders.end(), std::ref(random));
  std::sort(orders.begin(), orders.end());  // LINE_B
  return orders[0];                         // LINE_C
}
}  // namespace shop

int main() {
  std::vector<unsigned> orders(5000);
  std::mt19937 random;
  volatile unsigned sink;
  for (auto end = std::chrono::steady_clock::now() + std::chrono::seconds(1); std::chrono::steady_clock::now() < end;) {
    COZ_BEGIN("request");
    sink = shop::serve(orders, random);
    COZ_END("request");
    COZ_PROGRESS_NAMED("served\x1b[2J");
  }
}
