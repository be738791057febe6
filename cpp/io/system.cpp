#include "io/system.hpp"

#include <pthread.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>

#include <algorithm>
#include <csignal>

namespace isof {

Block random_block() {
  Block block;
  checked(getentropy(block.data(), block.size()), "getentropy");
  return block;
}

void sleep_until(std::span<pollfd> descriptors, Time deadline) {
  const Duration left = std::max<Duration>(deadline - clock_now(), 0ns);
  const timespec timeout{left / 1s, (left % 1s).count()};
  ppoll(descriptors.data(), descriptors.size(), deadline == kNever ? nullptr : &timeout, nullptr);
}

unsigned fork_depth() {
  static unsigned depth = 0;
  [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, [] { ++depth; });
  return depth;
}

std::thread start_thread(const char* name, std::function<void()> body) {
  return std::thread([name, body = std::move(body)] {
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_BLOCK, &signals, nullptr);
    pthread_setname_np(pthread_self(), name);
    prctl(PR_SET_TIMERSLACK, 1000);
    body();
  });
}

Doorbell::Doorbell() : fd_(checked(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK), "eventfd")) {}

void Doorbell::ring() { eventfd_write(fd_.get(), 1); }

void Doorbell::clear() {
  eventfd_t rings;
  eventfd_read(fd_.get(), &rings);
}

}  // namespace isof
