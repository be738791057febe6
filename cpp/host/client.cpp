#include "host/client.hpp"

#include <sstream>

#include "protocol/explain.hpp"

namespace isof {
namespace {

// Bounds the time between sends, so that the window stays open while answers pour in.
constexpr int kBatchesPerTurn = 4;

// Unanswered keep-alives before another path is tried.
constexpr int kSilenceBeforeMove = 4;

std::chrono::steady_clock::time_point time_point(Time time) {
  return std::chrono::steady_clock::time_point(std::min<Time>(time, clock_now() + 1h));
}

Failure deadline_failure(Duration timeout) {
  std::ostringstream text;
  text << "the wait timed out after " << std::chrono::duration<double>(timeout).count() << " s";
  return {Error::kDeadline, text.str()};
}

}  // namespace

Client::Client(const DialOptions& options, const InterruptCheck& check)
    : line_(options, check),
      requester_({line_.dialer().session(), line_.path(), line_.dialer().round_trip(),
                  line_.port().receive_buffer_bytes()},
                 clock_now()),
      background_(start_thread("isof-client", [this] { run_background(); })) {}

Client::~Client() { close(); }

void Client::check_process() const {
  if (is_forked_copy()) {
    throw line_.named(
        {Error::kArgument, "a device can't be used after fork(); lease one in the child process"});
  }
}

Client::Lock Client::enter() {
  check_process();
  return Lock(mutex_);
}

void Client::transmit() {
  const Time now = clock_now();
  has_more_ = requester_.poll(now, line_.port());
  line_.port().flush();
  if (has_more_) spinner_.note_work(now);
  deliver_completions();
}

void Client::deliver_completions() {
  while (std::optional<Completion> completion = requester_.take_completion()) {
    const auto found = waiters_.extract(completion->id);
    if (!found) continue;  // It was cancelled after it had failed.
    if (completion->failure) completion->failure = line_.named(*completion->failure);
    if (found.mapped().outcome) {
      *found.mapped().outcome = std::move(completion);
      if (followers_ > 0) progressed_.notify_all();
    } else if (!found.mapped().is_posted) {
      uncollected_.push_back(std::move(*completion));
      collectable_.notify_all();
      if (followers_ > 0) progressed_.notify_all();
    } else if (completion->failure && completion->failure->code() != Error::kCancelled &&
               !posted_failure_) {
      posted_failure_ = completion->failure;
      progressed_.notify_all();
    }
  }
}

bool Client::receive() {
  const auto handle = [&](const Datagram& datagram, Time now) {
    requester_.handle(datagram, now);
    spinner_.note_work(now);
  };
  // Bulk data and its answers come in trains. Otherwise, one answer is all that a caller waits for.
  size_t bytes = line_.port().receive(handle);
  const bool received = bytes > 0;
  for (int batches = 1; batches < kBatchesPerTurn && bytes >= (has_more_ ? 1 : kMinPayloadBytes);
       ++batches) {
    bytes = line_.port().receive(handle);
  }
  if (line_.port().take_port_closed()) requester_.handle_port_closed();
  return received;
}

void Client::await_datagram(Lock& lock, Time until) {
  const Time wake_at = std::min(requester_.deadline(), until);
  for (Time now = clock_now(); now < wake_at && !mutex_.is_contended(); now = clock_now()) {
    if (spinner_.should_spin(now, wake_at)) {
      spinner_.pause(now);
      if (receive()) return;
      continue;
    }
    pollfd descriptors[] = {{line_.port().fd(), POLLIN, 0}, {doorbell_.fd(), POLLIN, 0}};
    driver_sleeps_ = true;
    lock.unlock();
    sleep_until(descriptors, wake_at);
    lock.lock();
    driver_sleeps_ = false;
    if (descriptors[1].revents) doorbell_.clear();
    if (is_closing_ && requester_.is_closed()) release_descriptors();
    break;
  }
  receive();
}

template <class Done>
bool Client::drive(Lock& lock, Time until, Done done) {
  while (is_driven_ && !done() && clock_now() < until) {
    ++followers_;
    progressed_.wait_until(lock, time_point(until));
    --followers_;
  }
  if (is_driven_ || done()) return done();
  is_driven_ = true;
  do {
    if (has_more_) {
      receive();
    } else {
      await_datagram(lock, until);
    }
    mutex_.let_others_in();
    transmit();
  } while (!done() && clock_now() < until);
  is_driven_ = false;
  if (followers_ > 0) progressed_.notify_all();
  return done();
}

OperationId Client::schedule(Request request, Waiter waiter) {
  OperationId id;
  try {
    id = requester_.submit(std::move(request));
  } catch (const Failure& failure) {
    throw line_.named(failure);
  }
  waiters_.emplace(id, waiter);
  return id;
}

OperationId Client::submit(Request request, Waiter waiter) {
  const OperationId id = schedule(std::move(request), waiter);
  transmit();
  if (driver_sleeps_) doorbell_.ring();
  return id;
}

void Client::wake_driver() {
  has_more_ = true;
  if (driver_sleeps_) doorbell_.ring();
}

void Client::forget(OperationId id) {
  requester_.cancel(id);
  waiters_.erase(id);
  deliver_completions();
  wake_driver();
}

void Client::withdraw(OperationId id, const std::optional<Failure>& reason) {
  const Lock lock = enter();
  requester_.withdraw(id, reason);
  transmit();
  wake_driver();
}

void Client::acknowledge(const Completion& failed) {
  const Lock lock = enter();
  requester_.acknowledge(failed);
}

void Client::use_local_memory(int fd) {
  const Lock lock = enter();
  local_memory_.emplace(fd, requester_.session().accept.memory_bytes);
  requester_.use_local_memory(std::bind_front(&SharedMemory::locate, &*local_memory_));
}

void Client::hand_over() {
  if (callers_ == 0 && !requester_.is_idle()) background_needed_.notify_all();
}

Completion Client::complete(Request request, std::optional<Duration> timeout,
                            const InterruptCheck& check) {
  Lock lock = enter();
  throw_posted_failure();
  // The write that failed may have been the one to cause the interrupt.
  const bool awaits_interrupt = request.kind == Request::Kind::kInterrupt;
  std::optional<Completion> outcome;
  const OperationId id = submit(std::move(request), {.outcome = &outcome});
  const Time deadline = timeout ? clock_now() + *timeout : kNever;
  ++callers_;
  try {
    while (!drive(lock, std::min(deadline, clock_now() + kInterruptCheckInterval),
                  [&] { return outcome || (awaits_interrupt && posted_failure_); })) {
      if (clock_now() >= deadline) throw line_.named(deadline_failure(*timeout));
      // The check can wait long for Python's lock, so others must be able to drive meanwhile.
      --callers_;
      lock.unlock();
      check();
      lock.lock();
      ++callers_;
    }
    if (!outcome) throw_posted_failure();
  } catch (...) {
    if (lock.owns_lock()) {
      --callers_;
    } else {
      lock.lock();
    }
    forget(id);
    hand_over();
    throw;
  }
  --callers_;
  hand_over();
  if (outcome->failure) {
    requester_.acknowledge(*outcome);
    throw *outcome->failure;
  }
  if (!awaits_interrupt) throw_posted_failure();
  return std::move(*outcome);
}

void Client::throw_posted_failure() {
  if (const std::optional<Failure> earlier = std::exchange(posted_failure_, std::nullopt)) {
    throw Failure(earlier->code(),
                  std::string(earlier->what()) + " (in an earlier write that asked for no reply)");
  }
}

OperationId Client::start(Request request) {
  const Lock lock = enter();
  const OperationId id = submit(std::move(request), {});
  hand_over();
  return id;
}

OperationId Client::prepare(Request request) {
  const Lock lock = enter();
  const OperationId id = schedule(std::move(request), {});
  wake_driver();
  return id;
}

bool Client::await(OperationId id, Duration timeout) {
  Lock lock = enter();
  const auto is_wanted = [&](const Completion& each) {
    return id == kNoOperation || each.id == id;
  };
  ++callers_;
  if (has_more_ && !is_driven_) transmit();
  const bool is_there = drive(lock, clock_now() + timeout,
                              [&] { return std::ranges::any_of(uncollected_, is_wanted); });
  --callers_;
  return is_there;
}

std::optional<Completion> Client::collect_one(OperationId id) {
  const Lock lock = enter();
  const auto found = std::ranges::find(uncollected_, id, &Completion::id);
  if (found == uncollected_.end()) return std::nullopt;
  Completion completion = std::move(*found);
  uncollected_.erase(found);
  return completion;
}

void Client::proceed() {
  const Lock lock = enter();
  if (has_more_ && !is_driven_) transmit();
  hand_over();
}

void Client::post(Request request) {
  const Lock lock = enter();
  submit(std::move(request), {.is_posted = true});
  hand_over();
}

void Client::stage(Request request) {
  const Lock lock = enter();
  schedule(std::move(request), {.is_posted = true});
}

std::vector<Completion> Client::collect(Duration timeout) {
  Lock lock = enter();
  if (timeout > 0ns) {
    collectable_.wait_for(lock, timeout, [&] { return !uncollected_.empty() || is_closing_; });
  }
  return std::exchange(uncollected_, {});
}

bool Client::cancel(OperationId id, bool even_if_begun) {
  const Lock lock = enter();
  if (!waiters_.contains(id) || (!even_if_begun && requester_.has_begun(id))) return false;
  forget(id);
  return true;
}

bool Client::is_open() {
  const Lock lock = enter();
  return !requester_.has_failed();
}

Requester::Status Client::status() {
  const Lock lock = enter();
  return requester_.status();
}

Path Client::path() {
  const Lock lock = enter();
  return line_.path();
}

void Client::follow_silence() {
  const int silence = requester_.silence();
  silence_at_last_move_ = std::min(silence_at_last_move_, silence);
  // A slow path must have time to answer before it is given up.
  if (silence - silence_at_last_move_ < kSilenceBeforeMove + requester_.status().round_trip / 50ms)
    return;
  silence_at_last_move_ = silence;
  line_.try_next_path();
  requester_.move_to(line_.path());
  wake_driver();
}

// Not left to the destructor, which a garbage collector may put off for long.
void Client::release_descriptors() {
  line_.hang_up();
  const Doorbell released = std::move(doorbell_);
}

void Client::run_background() {
  Lock lock(mutex_);
  const auto is_relieved = [&] { return callers_ > 0 || requester_.is_idle() || is_closing_; };
  while (!is_closing_) {
    // Only this thread opens new sockets: it is sure to be in the network namespace of the first.
    follow_silence();
    if (!is_relieved()) {
      drive(lock, clock_now() + kInterruptCheckInterval, is_relieved);
      continue;
    }
    // Not watching the socket while idle spares each caller a needless wake-up of this thread.
    if (callers_ == 0 && !is_driven_) {
      for (int batches = 0; batches < 64 && receive();) ++batches;
      transmit();
    }
    const Time wake_at = callers_ > 0 ? clock_now() + kInterruptCheckInterval
                                      : std::max(requester_.deadline(), clock_now() + 1ms);
    background_needed_.wait_until(lock, time_point(wake_at));
  }
}

void Client::close() {
  if (is_forked_copy()) return;
  std::call_once(closed_, [&] {
    Lock lock(mutex_);
    requester_.close();
    transmit();
    is_closing_ = true;
    doorbell_.ring();
    for (auto* condition : {&background_needed_, &collectable_, &progressed_}) {
      condition->notify_all();
    }
    while (!drive(lock, clock_now() + kInterruptCheckInterval,
                  [&] { return requester_.is_closed(); })) {
    }
    local_memory_.reset();
    // A thread that sleeps on the descriptors releases them itself, once it is awake.
    driver_sleeps_ ? doorbell_.ring() : release_descriptors();
    lock.unlock();
    background_.join();
  });
}

}  // namespace isof
