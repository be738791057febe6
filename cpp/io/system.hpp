// The clock, the random source and the ways to sleep that the engines lack.
#pragma once

#include <poll.h>

#include <atomic>
#include <functional>
#include <mutex>
#include <thread>

#include "io/descriptor.hpp"
#include "protocol/datagram.hpp"

namespace isof {

inline Time clock_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

Block random_block();

// Returns early if a descriptor is ready or a signal arrives.
void sleep_until(std::span<pollfd> descriptors, Time deadline);

// How many forks lie between the first process and this one.
unsigned fork_depth();

// A thread that takes no signals, so that they reach the program's own threads.
std::thread start_thread(const char* name, std::function<void()> body);

// Wakes a thread that sleeps on its descriptor.
class Doorbell {
 public:
  Doorbell();
  int fd() const { return fd_.get(); }
  void ring();
  void clear();

 private:
  Descriptor fd_;
};

// A thread that spins with a plain mutex held would starve the others.
class PoliteMutex {
 public:
  void lock() {
    if (mutex_.try_lock()) return;
    ++contenders_;
    mutex_.lock();
    --contenders_;
  }
  void unlock() { mutex_.unlock(); }

  bool is_contended() const { return contenders_ > 0; }

  // Call with the mutex held.
  void let_others_in() {
    if (contenders_ == 0) return;
    mutex_.unlock();
    while (contenders_ > 0) std::this_thread::yield();
    mutex_.lock();
  }

 private:
  std::mutex mutex_;
  std::atomic<int> contenders_ = 0;
};

}  // namespace isof
