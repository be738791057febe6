#include "host/dial.hpp"

namespace isof {
namespace {

// Jumbo frames, Ethernet, the usual tunnels, and the least that IPv6 allows.
constexpr size_t kCommonMtus[] = {9000, 1500, 1420, 1280};

Failure with_name(const std::string& name, const Failure& failure) {
  return {failure.code(), "node " + name + ": " + failure.what()};
}

UdpSocket open_socket(const DialOptions& options) {
  try {
    return UdpSocket::connected_to(parse_address(options.host, options.port));
  } catch (const std::system_error& error) {
    throw with_name(options.name, {Error::kUnreachable, error.code().message()});
  }
}

Dialer::Settings dialer_settings(const DialOptions& options, const UdpSocket& socket,
                                 const Path& path) {
  const size_t headers = socket.header_bytes();
  std::vector<size_t> sizes{
      std::min<size_t>(socket.route_mtu() - headers, kMaxPayloadBytes + kOverheadBytes)};
  for (const size_t mtu : kCommonMtus) {
    if (mtu - headers < sizes.back()) sizes.push_back(mtu - headers);
  }
  return {.path = path,
          .datagram_sizes = std::move(sizes),
          .key = options.key,
          .mode = options.mode,
          .slot = options.slot,
          .first_sequence = load_word<uint32_t>(random_block().data()),
          .new_nonce = random_block};
}

}  // namespace

Line::Line(const DialOptions& options, const InterruptCheck& check)
    : name(options.name),
      port(std::make_unique<UdpPort>(open_socket(options))),
      path(path_to(parse_address(options.host, options.port))),
      dialer(dialer_settings(options, port->socket(), path), clock_now()) {
  const auto handle = [&](const Datagram& datagram, Time now) { dialer.handle(datagram, now); };
  try {
    while (!dialer.done()) {
      dialer.poll(clock_now(), *port);
      port->flush();
      if (port->take_port_closed()) {
        throw Failure(Error::kUnreachable,
                      "nothing listens there; check the address, or start `isof node`");
      }
      if (dialer.done() || port->receive(handle)) continue;
      pollfd readable{port->fd(), POLLIN, 0};
      sleep_until({&readable, 1},
                  std::min(dialer.deadline(), clock_now() + kInterruptCheckInterval));
      if (!readable.revents) check();
    }
  } catch (const Failure& failure) {
    throw named(failure);
  }
}

Failure Line::named(const Failure& failure) const { return with_name(name, failure); }

size_t Line::mtu() const { return dialer.datagram_bytes() + port->socket().header_bytes(); }

}  // namespace isof
