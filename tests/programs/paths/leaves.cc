// Calls that are left by an exception, by longjmp and by exit.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <stdexcept>
#include <string>
#define APART extern "C" __attribute__((noinline))

static volatile int sink;
static std::jmp_buf back;

APART void may_throw(int x) {
  if (x % 10 == 0) throw std::runtime_error("a message too long to be stored inline");
  if (x % 25 == 1) throw x;
}

APART void passed_by_exceptions(int x) {
  std::map<int, std::string> owned{{x, std::string(40, 'x')}};
  may_throw(x);
  sink = sink + owned.size();
}

APART void may_jump(int x) {
  if (x % 4 == 0) std::longjmp(back, 1);
}

APART void passed_by_longjmp(int x) {
  may_jump(x);
  sink = sink + 1;
}

APART void may_exit(int x) {
  if (x > 0) std::printf("%d\n", x), std::exit(0);
}

int main() {
  for (volatile int x = 0; x < 100; x = x + 1) {
    try {
      passed_by_exceptions(x);
    } catch (const std::exception& error) {
      sink = sink + error.what()[0];
    } catch (int thrown) {
      sink = sink + thrown;
    }
    if (!setjmp(back)) passed_by_longjmp(x);
  }
  may_exit(sink);
  return 1;
}
