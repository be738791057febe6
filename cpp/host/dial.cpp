#include "host/dial.hpp"

#include "io/ethernet_port.hpp"
#include "io/udp_port.hpp"

namespace isof {
namespace {

class DeadPort final : public Port {
 public:
  int fd() const override { return -1; }
  uint8_t* append(const Path&, size_t bytes) override {
    dropped_.resize(bytes);
    return dropped_.data();
  }
  void flush() override {}
  size_t receive_buffer_bytes() const override { return 0; }

 private:
  const Batch* take_batch() override { return nullptr; }

  std::vector<uint8_t> dropped_;
};

}  // namespace

Line::Line(const DialOptions& options, const InterruptCheck& check)
    : name_(options.name), paths_(options.paths), dialer_(open_first_port(options), clock_now()) {
  try {
    shake_hands(check);
  } catch (const Failure& failure) {
    throw named(failure);
  }
}

Dialer::Settings Line::open_first_port(const DialOptions& options) {
  size_t mtu;
  try {
    if (path().port == 0) {
      auto port = std::make_unique<EthernetPort>(path().interface, path().remote);
      mtu = port->mtu();
      header_bytes_ = EthernetPort::kLengthBytes;
      port_ = std::move(port);
    } else {
      auto port = std::make_unique<UdpPort>(UdpSocket::connected_to(path()));
      mtu = port->socket().route_mtu();
      header_bytes_ = port->socket().header_bytes();
      port_ = std::move(port);
    }
  } catch (const std::system_error& error) {
    if (path().port == 0 && error.code().value() == EPERM) throw;
    throw named({Error::kUnreachable, error.code().message()});
  }
  return {.path = path(),
          .datagram_sizes = datagram_sizes(mtu, header_bytes_, kMaxPayloadBytes),
          .key = options.key,
          .mode = options.mode,
          .slot = options.slot,
          .first_sequence = load_word<uint32_t>(random_block().data()),
          .new_nonce = random_block,
          .protocol = options.protocol,
          .credential = options.credential,
          .node = options.node,
          .boot = options.boot,
          .epoch = options.epoch,
          .is_visitor = options.is_visitor,
          .rule = options.rule};
}

void Line::shake_hands(const InterruptCheck& check) {
  const auto handle = [&](const Datagram& datagram, Time now) { dialer_.handle(datagram, now); };
  while (!dialer_.done()) {
    dialer_.poll(clock_now(), *port_);
    port_->flush();
    if (port_->take_port_closed()) {
      throw Failure(Error::kUnreachable,
                    "nothing listens there; check the address, or start `isof node`");
    }
    if (dialer_.done() || port_->receive(handle)) continue;
    pollfd readable{port_->fd(), POLLIN, 0};
    sleep_until({&readable, 1},
                std::min(dialer_.deadline(), clock_now() + kInterruptCheckInterval));
    if (!readable.revents) check();
  }
}

void Line::try_next_path() {
  const size_t next = ++tried_ % paths_.size();
  if (paths_[next].port == 0) return;
  try {
    port_ = std::make_unique<UdpPort>(UdpSocket::connected_to(paths_[next]));
    current_ = next;
  } catch (const std::system_error&) {
    // The old socket may still come back to life.
  }
}

void Line::hang_up() { port_ = std::make_unique<DeadPort>(); }

Failure Line::named(const Failure& failure) const {
  return {failure.code(), "node " + name_ + ": " + failure.what()};
}

}  // namespace isof
