// requests LOST: one request after another for two seconds. One in every LOST never ends, as on an error path.
// With 0 only the last one is left in flight.
#include "../truth/truth.h"

__attribute__((noipa)) void begin(void) { SPIN(10); }
__attribute__((noipa)) void end(void) { SPIN(10); }

int main(int count, char **words) {
  long lost = atol(words[count - 1]), request = 0;
  for (double last = now() + (lost ? 2 : 0.5); now() < last;) {
    begin();
    SPIN(100000);
    if (!lost || ++request % lost) end();
    SPIN(100000);
  }
  if (!lost) begin();
}
