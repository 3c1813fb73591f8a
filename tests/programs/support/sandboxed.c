// sandboxed strict|allowing|denying|prctl|late: works before and after it confines itself with seccomp.
#include "../awkward/awkward.h"
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include "../../../crates/markers/include/whyprof.h"
#include <sys/prctl.h>
#include <sys/syscall.h>

#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)
#define RULE(name, action) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), RETURN(action)
#define NUMBER BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr))

__attribute__((noinline)) void work(void) {
  WHYPROF_SPAN("span");
  static char text[4096] = "text";
  for (volatile int turn = 0; turn < 200000; turn++) memset(text + 5, turn, 4000 - strlen(text));
  for (volatile int turn = 0; turn < 30000000; turn++) continue;
}

int main(int count, char **words) {
  struct sock_filter allowing[] = {NUMBER, RULE(write, ALLOW), RULE(exit, ALLOW), RETURN(KILL_PROCESS)};
  struct sock_filter denying[] = {NUMBER, RULE(mount, KILL_PROCESS), RETURN(ALLOW)};
  struct sock_filter naming[] = {NUMBER, RULE(prctl, KILL_PROCESS), RETURN(ALLOW)};
  struct sock_fprog filters[] = {{sizeof allowing / 8, allowing}, {sizeof denying / 8, denying}, {sizeof naming / 8, naming}};
  work();
  if (*words[1] == 'l') usleep(700000);
  CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, 0) < 0 && syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, 0) < 0);
  if (*words[1] == 's')
    CHECK(!syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 0, 0));
  else
    CHECK(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, filters + (*words[1] == 'd') + 2 * (*words[1] == 'p')));
  work();
  syscall(SYS_exit, write(1, "OK\n", 3) != 3);
}
