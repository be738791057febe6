// A device over UDP, usable from any number of threads. A hand-off between threads costs more than
// the wire, so a waiting caller drives the socket itself. The client's own thread steps in for
// keep-alives, and for operations that nobody waits for.
#pragma once

#include <condition_variable>
#include <unordered_map>

#include "host/dial.hpp"
#include "io/shared_memory.hpp"
#include "io/spinner.hpp"
#include "protocol/requester.hpp"

namespace isof {

class Client {
 public:
  Client(const DialOptions& options, const InterruptCheck& check);
  ~Client();

  // Runs one operation to its end. After a Failure or an interruption it is cancelled.
  std::vector<uint32_t> execute(Request request, std::optional<Duration> timeout,
                                const InterruptCheck& check) {
    return complete(std::move(request), timeout, check).values;
  }
  Completion complete(Request request, std::optional<Duration> timeout,
                      const InterruptCheck& check);

  // Starts an operation whose completion `collect` will return.
  OperationId start(Request request);
  std::vector<Completion> collect(Duration timeout);

  // Like `start`, but nothing is sent, and no thread is woken, until `await` or `proceed`.
  OperationId prepare(Request request);

  // Drives the socket until there is that completion to collect, or with kNoOperation any.
  bool await(OperationId id, Duration timeout);
  std::optional<Completion> collect_one(OperationId id);

  // Leaves what is unfinished to the client's own thread.
  void proceed();

  // Starts an operation and forgets it. If it fails, so does the next `execute` to finish.
  void post(Request request);

  // Like `post`, but it is sent with the next operation, which must follow at once.
  void stage(Request request);

  // True if the operation will have no completion, and its host memory is free.
  bool cancel(OperationId id, bool even_if_begun);

  // See Schedule.
  void withdraw(OperationId id, const std::optional<Failure>& reason);
  void acknowledge(const Completion& failed);

  // From now on, transfers use the slot's memory directly. Call before the first.
  void use_local_memory(int fd);

  // Fails what is unfinished and ends the lease. A closed client holds no descriptor.
  void close();

  bool is_open();
  Requester::Status status();
  Path path();
  const Line& line() const { return line_; }
  const Session& session() const { return line_.dialer().session(); }

  // A copy made by fork() would repeat its parent's nonces, and has no thread. Never destroy one.
  bool is_forked_copy() const { return fork_depth() != fork_depth_; }
  void check_process() const;

 private:
  using Lock = std::unique_lock<PoliteMutex>;

  struct Waiter {
    bool is_posted = false;
    std::optional<Completion>* outcome = nullptr;  // Set while a caller waits in `execute`.
  };

  Lock enter();
  OperationId schedule(Request request, Waiter waiter);
  OperationId submit(Request request, Waiter waiter);
  template <class Done>
  bool drive(Lock& lock, Time until, Done done);
  bool receive();
  void transmit();
  void deliver_completions();
  void await_datagram(Lock& lock, Time until);
  void forget(OperationId id);
  void wake_driver();
  void hand_over();
  void throw_posted_failure();
  void follow_silence();
  void release_descriptors();
  void run_background();

  Line line_;
  std::optional<SharedMemory> local_memory_;
  Requester requester_;
  const unsigned fork_depth_ = fork_depth();

  PoliteMutex mutex_;
  std::condition_variable_any progressed_;  // For threads in `drive`.
  std::condition_variable_any collectable_, background_needed_;
  Doorbell doorbell_;
  std::unordered_map<OperationId, Waiter> waiters_;
  std::vector<Completion> uncollected_;
  std::optional<Failure> posted_failure_;
  int silence_at_last_move_ = 0;
  int callers_ = 0;    // Threads in `execute` or `await`.
  int followers_ = 0;  // Threads in `drive` that wait for the one that is driving.
  bool is_driven_ = false, driver_sleeps_ = false, is_closing_ = false;
  Spinner spinner_;
  bool has_more_ = false;  // The requester wants another poll at once.
  std::once_flag closed_;
  std::thread background_;
};

}  // namespace isof
