// The child ends at once, and is waited for a second later.
#include <sys/wait.h>
#include <unistd.h>

int main(void) {
  if (fork()) sleep(1), wait(NULL);
}
