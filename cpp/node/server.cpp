#include "node/server.hpp"

namespace isof {
namespace {

// A host's next request usually follows within this time, and waking up would cost it more.
constexpr Duration kSpin = 200us;

NodeSettings settings_for(const Server::Options& options, const UdpSocket& socket) {
  return {.key = options.key,
          .node = options.node,
          .boot = load_word<uint64_t>(random_block().data()),
          .capabilities = options.allows_plain ? Capability::kPlain : 0,
          .memory_bytes = options.memory_bytes,
          .window_bytes = uint32_t(socket.receive_buffer_bytes() / options.slots),
          .max_payload_bytes = kMaxPayloadBytes};
}

std::vector<Slot*> add_slots(std::deque<NativeSlot>& slots, const Server::Options& options) {
  std::vector<Slot*> added;
  while (added.size() < options.slots) added.push_back(&slots.emplace_back(options.catalog));
  return added;
}

}  // namespace

Server::Server(const Options& options)
    : socket_(UdpSocket::bound_to(parse_address(options.host, options.port))),
      sender_(socket_),
      receiver_(socket_),
      listener_(settings_for(options, socket_), add_slots(slots_, options)),
      thread_(start_thread("isof-node", [this] { serve(); })) {}

bool Server::take_turn() {
  bool worked = false;
  receiver_.receive([&](const Datagram& datagram, Time now) {
    worked |= listener_.handle(datagram, now, sender_);
  });
  for (NativeSlot& slot : slots_) {
    if (slot.worker_is_running()) worked |= slot.poll_worker();
  }
  listener_.poll(clock_now(), sender_);
  sender_.flush();
  if (std::ranges::any_of(slots_, &NativeSlot::has_chore)) chore_posted_.notify_all();
  return worked;
}

void Server::sleep(Lock& lock) {
  std::vector<pollfd> descriptors;
  for (const NativeSlot& slot : slots_) descriptors.push_back({slot.worker_fd(), POLLIN, 0});
  descriptors.push_back({socket_.fd(), POLLIN, 0});
  descriptors.push_back({doorbell_.fd(), POLLIN, 0});
  const Time deadline = listener_.deadline();
  lock.unlock();
  sleep_until(descriptors, deadline);
  lock.lock();
  if (descriptors.back().revents) doorbell_.clear();
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (descriptors[slot].revents) slots_[slot].poll_worker();
  }
}

void Server::serve() {
  Lock lock(mutex_);
  for (Time active_at{}; !is_stopping_; mutex_.let_others_in()) {
    if (take_turn()) {
      active_at = clock_now();
    } else if (clock_now() < active_at + kSpin) {
      std::this_thread::yield();  // A worker or a host may be waiting for this very core.
    } else {
      sleep(lock);
    }
  }
  listener_.shut_down(sender_);
  sender_.flush();
}

std::optional<Chore> Server::next_chore(size_t slot) {
  Lock lock(mutex_);
  chore_posted_.wait(lock, [&] { return is_stopping_ || slots_.at(slot).has_chore(); });
  if (is_stopping_) return std::nullopt;
  return slots_[slot].take_chore();
}

void Server::update(size_t slot, const std::function<void(NativeSlot&)>& change) {
  const Lock lock(mutex_);
  change(slots_.at(slot));
  doorbell_.ring();
}

void Server::stop() {
  std::call_once(stopped_, [&] {
    Lock lock(mutex_);
    is_stopping_ = true;
    doorbell_.ring();
    chore_posted_.notify_all();
    lock.unlock();
    thread_.join();
  });
}

}  // namespace isof
