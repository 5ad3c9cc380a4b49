/* Stands in for libcudart and libcuda, and knows nothing of CUDA.
 *
 * Each function connects to gpudesc, sends its name and its arguments, and then serves requests until it is told what
 * to return. caller.py is the other end. A connection lasts for one call, so threads and forks need no lock.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <time.h>
#include <unistd.h>

/* Defines FUNCTIONS(X), which applies X to the name of each function. stand_in.py writes it. */
#include "functions.h"

typedef uint64_t word;

/* No CUDA function takes a float, so its arguments lie in integer registers and on the stack, a word each. A dim3
 * takes two words. Those past a function's last argument hold rubbish, which gpudesc ignores. */
#define PARAMETERS                                                                                                 \
  word a, word b, word c, word d, word e, word f, word g, word h, word i, word j, word k, word l, word m, word n, \
      word o, word p
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p

enum { READ, WRITE, MEASURE, MAP, UNMAP, RETURN, EXIT };
enum { STOPPED = 2 };

struct call {
  char name[96];
  word started, thread, return_address, functions, arguments[16];
};

struct request {
  word kind, value, size;
};

#define DECLARE(name) word name(PARAMETERS);
#define LIST(name) name,
FUNCTIONS(DECLARE)
static word (*const functions[])(PARAMETERS) = {FUNCTIONS(LIST)};

static struct sockaddr_un server = {.sun_family = AF_UNIX};
static socklen_t server_size;
/* When this program was loaded, in nanoseconds. It tells programs apart, and a fork keeps it. */
static word started;

static void stop(void) {
  fflush(NULL);
  _exit(STOPPED);
}

/* GPUDESC_SERVER names an abstract socket, and begins with gpudesc's process id. */
__attribute__((constructor)) static void start(void) {
  const char *name = getenv("GPUDESC_SERVER");
  struct timespec now;
  if (started || !name) return;
  strncpy(server.sun_path + 1, name, sizeof server.sun_path - 2);
  server_size = offsetof(struct sockaddr_un, sun_path) + 1 + strlen(server.sun_path + 1);
  clock_gettime(CLOCK_MONOTONIC, &now);
  started = (word)now.tv_sec * 1000000000 + now.tv_nsec;
  if (getppid() == atoi(name)) prctl(PR_SET_PDEATHSIG, SIGKILL);
}

/* A bad pointer crashes the program, as it would inside the real runtime. */
static void transfer(int link, void *data, size_t size, int is_sent) {
  while (size) {
    ssize_t done = is_sent ? send(link, data, size, MSG_NOSIGNAL) : recv(link, data, size, 0);
    if (done < 0 && errno == EINTR) continue;
    if (done < 0 && errno == EFAULT) raise(SIGSEGV);
    if (done <= 0) stop();
    data = (char *)data + done;
    size -= done;
  }
}

static void send_word(int link, word value) { transfer(link, &value, sizeof value, 1); }

/* Receives a file of shared memory, and maps it where gpudesc has it. */
static void *map(int link, void *address, size_t size) {
  char byte;
  _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  struct iovec data = {&byte, 1};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = control, .msg_controllen = sizeof control};
  int file;
  if (TEMP_FAILURE_RETRY(recvmsg(link, &message, MSG_CMSG_CLOEXEC)) < 1 || !message.msg_controllen) stop();
  memcpy(&file, CMSG_DATA((struct cmsghdr *)control), sizeof file);
  address = mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return address;
}

/* What a kernel printed joins the program's own output. */
static void print_and_close(int link, size_t size) {
  char *text = malloc(size + 1);
  transfer(link, text, size, 0);
  close(link);
  if (size) fwrite(text, 1, size, stdout);
  free(text);
}

static word forward(const char *name, void *return_address, PARAMETERS) {
  struct call call = {"", 0, syscall(SYS_gettid), (word)return_address, (word)functions, {ARGUMENTS}};
  int link = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  /* The constructors of the program's libraries register their kernels, and may run before this library's. */
  start();
  call.started = started;
  strncpy(call.name, name, sizeof call.name - 1);
  /* In a log of both, a finding then follows what the program printed before the call. */
  fflush(stdout);
  if (TEMP_FAILURE_RETRY(connect(link, (struct sockaddr *)&server, server_size))) {
    fprintf(stderr, "%s cannot reach gpudesc: %s\n", name, strerror(errno));
    stop();
  }
  transfer(link, &call, sizeof call, 1);
  for (;;) {
    struct request request;
    transfer(link, &request, sizeof request, 0);
    void *address = (void *)request.value;
    switch (request.kind) {
      case READ: transfer(link, address, request.size, 1); break;
      case WRITE: transfer(link, address, request.size, 0); break;
      case MEASURE: send_word(link, strlen(address)); break;
      case MAP: send_word(link, (word)map(link, address, request.size)); break;
      case UNMAP: munmap(address, request.size); break;
      case RETURN: print_and_close(link, request.size); return request.value;
      case EXIT: print_and_close(link, request.size); stop();
    }
  }
}

#define DEFINE(name) \
  word name(PARAMETERS) { return forward(#name, __builtin_return_address(0), ARGUMENTS); }
FUNCTIONS(DEFINE)
