#include "host/client.hpp"

#include <sstream>

#include "protocol/explain.hpp"

namespace isof {
namespace {

// Longer than an answer takes on a local network, and about what sleeping and waking would cost.
constexpr Duration kSpin = 200us;

// Bounds the time between sends, so that the window stays open while answers pour in.
constexpr int kBatchesPerTurn = 4;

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
      requester_({line_.dialer.session(), line_.path, line_.dialer.round_trip(),
                  line_.socket.receive_buffer_bytes()},
                 clock_now()),
      background_(start_thread("isof-client", [this] { run_background(); })) {}

Client::~Client() { close(); }

Client::Lock Client::enter() {
  if (is_forked_copy()) {
    throw line_.named(
        {Error::kArgument, "a device can't be used after fork(); lease one in the child process"});
  }
  return Lock(mutex_);
}

bool Client::transmit() {
  const bool has_more = requester_.poll(clock_now(), line_.sender);
  line_.sender.flush();
  while (std::optional<Completion> completion = requester_.take_completion()) {
    const auto found = waiters_.extract(completion->id);
    if (completion->failure) completion->failure = line_.named(*completion->failure);
    if (found.mapped().outcome) {
      *found.mapped().outcome = std::move(completion);
      if (followers_ > 0) progressed_.notify_all();
    } else if (!found.mapped().is_posted) {
      uncollected_.push_back(std::move(*completion));
      collectable_.notify_all();
    } else if (completion->failure && completion->failure->code() != Error::kCancelled &&
               !posted_failure_) {
      posted_failure_ = completion->failure;
    }
  }
  return has_more;
}

bool Client::exchange() {
  const auto handle = [&](const Datagram& datagram, Time now) { requester_.handle(datagram, now); };
  int batches = 0;
  while (batches < kBatchesPerTurn && line_.receiver.receive(handle)) ++batches;
  if (line_.take_port_closed()) requester_.handle_port_closed();
  return transmit() || batches > 0;
}

void Client::rest(Lock& lock, Time until) {
  const Time now = clock_now();
  const Time wake_at = std::min(requester_.deadline(), until);
  if (now < active_at_ + kSpin || wake_at < now + kSpin / 4) {
    // The node or its worker may be waiting for this very core.
    std::this_thread::yield();
    return;
  }
  pollfd descriptors[] = {{line_.socket.fd(), POLLIN, 0}, {doorbell_.fd(), POLLIN, 0}};
  driver_sleeps_ = true;
  lock.unlock();
  sleep_until(descriptors, wake_at);
  lock.lock();
  driver_sleeps_ = false;
  if (descriptors[1].revents) doorbell_.clear();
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
  while (true) {
    const bool was_busy = exchange();
    const Time now = clock_now();
    if (was_busy) active_at_ = now;
    if (done() || now >= until) break;
    if (!was_busy) rest(lock, until);
    mutex_.let_others_in();
  }
  is_driven_ = false;
  if (followers_ > 0) progressed_.notify_all();
  return done();
}

OperationId Client::submit(Request request, Waiter waiter) {
  OperationId id;
  try {
    id = requester_.submit(std::move(request));
  } catch (const Failure& failure) {
    throw line_.named(failure);
  }
  waiters_.emplace(id, waiter);
  transmit();
  active_at_ = clock_now();
  if (driver_sleeps_) doorbell_.ring();
  return id;
}

void Client::hand_over() {
  if (callers_ == 0 && !requester_.is_idle()) background_needed_.notify_all();
}

std::vector<uint32_t> Client::execute(Request request, std::optional<Duration> timeout,
                                      const InterruptCheck& check) {
  Lock lock = enter();
  std::optional<Completion> outcome;
  const OperationId id = submit(std::move(request), {.outcome = &outcome});
  const Time deadline = timeout ? active_at_ + *timeout : kNever;
  ++callers_;
  try {
    while (!drive(lock, std::min(deadline, clock_now() + kInterruptCheckInterval),
                  [&] { return outcome.has_value(); })) {
      if (clock_now() >= deadline) throw line_.named(deadline_failure(*timeout));
      // The check can wait long for Python's lock, so others must be able to drive meanwhile.
      --callers_;
      lock.unlock();
      check();
      lock.lock();
      ++callers_;
    }
  } catch (...) {
    if (lock.owns_lock()) {
      --callers_;
    } else {
      lock.lock();
    }
    requester_.cancel(id);
    waiters_.erase(id);
    if (driver_sleeps_) doorbell_.ring();
    hand_over();
    throw;
  }
  --callers_;
  hand_over();
  if (outcome->failure) throw *outcome->failure;
  if (const std::optional<Failure> earlier = std::exchange(posted_failure_, std::nullopt)) {
    throw Failure(earlier->code(),
                  std::string(earlier->what()) + " (in an earlier write that asked for no reply)");
  }
  return std::move(outcome->values);
}

OperationId Client::start(Request request) {
  const Lock lock = enter();
  const OperationId id = submit(std::move(request), {});
  hand_over();
  return id;
}

void Client::post(Request request) {
  const Lock lock = enter();
  submit(std::move(request), {.is_posted = true});
  hand_over();
}

std::vector<Completion> Client::collect(Duration timeout) {
  Lock lock = enter();
  collectable_.wait_for(lock, timeout, [&] { return !uncollected_.empty() || is_closing_; });
  return std::exchange(uncollected_, {});
}

bool Client::cancel(OperationId id, bool even_if_begun) {
  const Lock lock = enter();
  if (!waiters_.contains(id) || (!even_if_begun && requester_.has_begun(id))) return false;
  requester_.cancel(id);
  waiters_.erase(id);
  if (driver_sleeps_) doorbell_.ring();
  return true;
}

Requester::Status Client::status() {
  const Lock lock = enter();
  return requester_.status();
}

void Client::run_background() {
  Lock lock(mutex_);
  const auto is_relieved = [&] { return callers_ > 0 || requester_.is_idle() || is_closing_; };
  while (!is_closing_) {
    if (!is_relieved()) {
      drive(lock, kNever, is_relieved);
      continue;
    }
    // Not watching the socket while idle spares each caller a needless wake-up of this thread.
    if (callers_ == 0 && !is_driven_) exchange();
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
    lock.unlock();
    background_.join();
  });
}

}  // namespace isof
