/* Preloaded to give a process the socket fault that SOCKET_FAULT names.
 * It creates the file SOCKET_FAULT_WITNESS when the fault strikes. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

static int strikes(const char* fault) {
  if (strcmp(getenv("SOCKET_FAULT"), fault) != 0) return 0;
  close(open(getenv("SOCKET_FAULT_WITNESS"), O_CREAT | O_WRONLY, 0600));
  return 1;
}

ssize_t sendmsg(int fd, const struct msghdr* message, int flags) {
  struct msghdr copy = *message;
  for (struct cmsghdr* part = CMSG_FIRSTHDR(&copy); part; part = CMSG_NXTHDR(&copy, part)) {
    if (part->cmsg_level == SOL_UDP && part->cmsg_type == UDP_SEGMENT && strikes("segment-eio")) {
      errno = EIO;
      return -1;
    }
  }
  return ((__typeof__(&sendmsg))dlsym(RTLD_NEXT, "sendmsg"))(fd, message, flags);
}

int setsockopt(int fd, int level, int option, const void* value, socklen_t size) {
  static const int small_bytes = 8192;
  if (level == SOL_SOCKET && option == SO_RCVBUF && strikes("small-buffer")) value = &small_bytes;
  return ((__typeof__(&setsockopt))dlsym(RTLD_NEXT, "setsockopt"))(fd, level, option, value, size);
}
