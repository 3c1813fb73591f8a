// server stream|datagram [client]: serves one client on loopback, at a port that it leaves in a file. The client asks
// for a second. The server has a connection of its own to somewhere else, as to a database.
#include "../truth/truth.h"
#include <netinet/in.h>
#include <sys/socket.h>

#define CHECK(holds) ((holds) ? (void)0 : abort())

static struct sockaddr_in address;
static socklen_t length = sizeof address;
static struct sockaddr *const any = (struct sockaddr *)&address;

static int bound(int kind) {
  int end = socket(AF_INET, kind, 0);
  address = (struct sockaddr_in){AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  CHECK(!bind(end, any, length) && !getsockname(end, any, &length));
  return end;
}

static int ask(int kind) {
  FILE *file;
  while (!(file = fopen("address", "r"))) usleep(10000);
  int end = socket(AF_INET, kind, 0);
  CHECK(fread(any, length, 1, file) && !unlink("address") && !connect(end, any, length));
  char byte = 1;
  for (double last = now() + 1; now() < last;) CHECK(write(end, &byte, 1) == 1 && read(end, &byte, 1) == 1);
  return write(end, "", 1) != 1;
}

int main(int count, char **words) {
  int kind = *words[1] == 's' ? SOCK_STREAM : SOCK_DGRAM;
  alarm(60);
  if (count > 2) return ask(kind);
  CHECK(!listen(bound(SOCK_STREAM), 1) && !connect(socket(AF_INET, SOCK_STREAM, 0), any, length));
  int end = bound(kind);
  CHECK(kind == SOCK_DGRAM || !listen(end, 1));
  FILE *file = fopen("draft", "w");
  CHECK(fwrite(any, length, 1, file) && !fclose(file) && !rename("draft", "address"));
  if (kind == SOCK_STREAM) end = accept(end, NULL, NULL);
  for (char byte; recvfrom(end, &byte, 1, 0, any, &length) == 1 && byte; operation_done()) {
    SPIN(100000);
    CHECK(sendto(end, &byte, 1, 0, length ? any : NULL, length) == 1);
  }
}
