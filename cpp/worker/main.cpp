// A slot's worker: loads one native kernel and runs it whenever the node says so.
//
// Usage: isof-worker CHANNEL_FD MEMORY_FD LIBRARY_FD
// The channel carries whole messages. The worker's first is "ready", or why it isn't. After that
// the node sends the registers, and the worker returns them with the run's status in word 0.
#include <dlfcn.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <string>
#include <string_view>

#include "isof/kernel.h"

namespace {

void tell(int channel, std::string_view text) {
  send(channel, text.data(), text.size(), MSG_NOSIGNAL);
}

}  // namespace

int main(int count, char** arguments) {
  if (count != 4) return 2;
  const int channel = std::stoi(arguments[1]), memory_fd = std::stoi(arguments[2]);
  const rlimit no_core{0, 0};  // A core file would put the user's data on the node's disk.
  setrlimit(RLIMIT_CORE, &no_core);
  prctl(PR_SET_PDEATHSIG, SIGKILL);  // Even a kernel that never returns must end with its node.

  struct stat memory{};
  fstat(memory_fd, &memory);
  const auto bytes = size_t(memory.st_size);
  void* const start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, memory_fd, 0);
  if (start == MAP_FAILED) {
    tell(channel, "the slot's memory could not be mapped");
    return 1;
  }
  void* const library = dlopen((std::string("/proc/self/fd/") + arguments[3]).c_str(), RTLD_NOW);
  void* const entry = library ? dlsym(library, "isof_kernel_run_1") : nullptr;
  if (!entry) {
    tell(channel, dlerror());
    return 1;
  }
  tell(channel, "ready");

  uint32_t registers[ISOF_REGISTER_WORDS];
  for (ssize_t size; (size = recv(channel, registers, sizeof registers, 0)) > 0;) {
    const isof_run run{static_cast<uint8_t*>(start), bytes, registers, uint32_t(size) / 4};
    registers[0] = reinterpret_cast<decltype(&isof_kernel_run_1)>(entry)(&run);
    send(channel, registers, size_t(size), MSG_NOSIGNAL);
  }
}
