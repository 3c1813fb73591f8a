// Serves one connection on a socket in the current folder. With an argument, it is the client, for a second.
#include "../truth/truth.h"
#include <sys/socket.h>
#include <sys/un.h>

int main(int count, char **words) {
  struct sockaddr_un address = {AF_UNIX, "socket"};
  int end = socket(AF_UNIX, SOCK_STREAM, 0);
  char byte = 0;
  alarm(60);
  if (count > 1) {
    while (connect(end, (struct sockaddr *)&address, sizeof address)) usleep(10000);
    for (double last = now() + 1; now() < last;)
      if (write(end, &byte, 1) != 1 || read(end, &byte, 1) != 1) abort();
    return 0;
  }
  if (bind(end, (struct sockaddr *)&address, sizeof address) || listen(end, 1)) abort();
  for (int client = accept(end, NULL, NULL); read(client, &byte, 1) == 1; operation_done()) {
    SPIN(100000);
    if (write(client, &byte, 1) != 1) abort();
  }
  return unlink(address.sun_path);
}
