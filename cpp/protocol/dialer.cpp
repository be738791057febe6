#include "protocol/dialer.hpp"

#include <algorithm>
#include <utility>

namespace isof {
namespace {

constexpr Duration kSlowestRetry = 100ms;
constexpr Duration kHandshakeLimit = 30s;

// A round trip counts from the first try, so after a node's long silence it is far too long.
Duration retry_interval(Duration round_trip, Duration margin) {
  return std::min(2 * round_trip + margin, kSlowestRetry);
}

}  // namespace

std::vector<size_t> datagram_sizes(size_t mtu, size_t header_bytes, size_t max_payload_bytes) {
  std::vector<size_t> sizes{std::min(mtu - header_bytes, max_payload_bytes + kOverheadBytes)};
  // Jumbo frames, Ethernet, the usual tunnels, and the least that IPv6 allows.
  for (const size_t common : {9000, 1500, 1420, 1280}) {
    if (common - header_bytes < sizes.back()) sizes.push_back(common - header_bytes);
  }
  return sizes;
}

void send_hello(const Block& nonce, size_t bytes, const Path& path, Outbox& out) {
  uint8_t* const frame = out.append(path, bytes);
  std::memset(frame, 0, bytes);
  store_handshake(frame, Opcode::kHello, Hello{nonce});
}

Dialer::Dialer(Settings settings, Time now)
    : settings_(std::move(settings)),
      nonce_(settings_.new_nonce()),
      started_at_(now),
      heard_at_(now),
      send_at_(now),
      is_knocking_(settings_.credential == Credential::kGrant ||
                   settings_.credential == Credential::kSender) {
  for (size_t& bytes : settings_.datagram_sizes) bytes -= bytes % 4;
}

void Dialer::handle(const Datagram& datagram, Time now) {
  const std::optional<Frame> frame = parse_frame(datagram.bytes);
  if (!frame || done()) return;
  if (frame->bth.opcode == Opcode::kInfo && frame->header<Info>().nonce == nonce_) {
    info_ = frame->header<Info>();
    heard_at_ = now;
    round_trip_ = std::min(round_trip_, now - first_sent_at_);
    return stage_ == Stage::kDiscovering ? take_discovery(datagram.bytes.size(), now)
                                         : take_refusal(now);
  }
  if (frame->bth.opcode != Opcode::kAccept || stage_ != Stage::kConnecting) return;
  const Accept& accept = session_.accept = frame->header<Accept>();
  if (!equal_in_constant_time(session_.proof(Direction::kFromNode),
                              frame->bytes.last(kTagBytes).data())) {
    return;
  }
  if (accept.payload_bytes < kMinPayloadBytes ||
      accept.payload_bytes > session_.connect.payload_bytes || accept.window_packets == 0 ||
      accept.window_packets > kMaxWindowPackets || accept.cached_replies == 0 ||
      accept.command_steps < 4 || accept.command_steps * Step::kBytes > accept.payload_bytes) {
    throw Failure(Error::kProtocol, "it offered limits that the protocol doesn't allow");
  }
  round_trip_ = std::min(round_trip_, now - first_sent_at_);
  stage_ = Stage::kDone;
}

void Dialer::take_discovery(size_t bytes, Time now) {
  if (bytes == kInfoFrameBytes) {
    if (std::exchange(is_knocking_, false)) send_at_ = now;
    return;
  }
  if (datagram_bytes_ == 0) {
    interval_ = retry_interval(round_trip_, 500us);
    send_at_ = now + interval_;
  }
  datagram_bytes_ = std::max(datagram_bytes_, bytes);
  if (datagram_bytes_ >= settings_.datagram_sizes.front() ||
      payload_that_fits(datagram_bytes_) >= info_.max_payload_bytes) {
    begin_connect(now);
  }
}

void Dialer::begin_connect(Time at) {
  if (!settings_.key) {
    stage_ = Stage::kDone;
    return;
  }
  if (info_.oldest_version > kVersion || info_.newest_version < kVersion) {
    throw Failure(Error::kProtocol, "it speaks protocol versions " +
                                        std::to_string(info_.oldest_version) + " to " +
                                        std::to_string(info_.newest_version) +
                                        ", and this host speaks " + std::to_string(kVersion));
  }
  if (settings_.node && info_.node != settings_.node) {
    throw Failure(Error::kUnreachable, "another node answers at its address");
  }
  if (names_lease(settings_.credential) && info_.boot != settings_.boot) {
    throw Failure(Error::kRestarted,
                  "it has restarted since the lease began; lease a device again");
  }
  stage_ = Stage::kConnecting;
  nonce_ = settings_.new_nonce();
  session_ = {
      .credential = *settings_.key,
      .node = info_.node,
      .connect = {.nonce = nonce_,
                  .version = kVersion,
                  .credential = settings_.credential,
                  .mode = settings_.mode,
                  .slot = settings_.slot,
                  .epoch = settings_.epoch,
                  .boot = info_.boot,
                  .counter = info_.counter,
                  .protocol = settings_.protocol,
                  .connection = load_word<uint32_t>(nonce_.data()) >> 8,
                  .visitor = settings_.is_visitor,
                  .first_sequence = settings_.first_sequence & 0xFFFFFF,
                  .payload_bytes = uint32_t(payload_that_fits(
                      datagram_bytes_ + (settings_.path.routed_to ? RoutingHeader::kBytes : 0))),
                  .rule = settings_.rule,
                  .source_id = settings_.path.routed_to ? settings_.source_id : 0,
                  .destination_id = settings_.path.routed_to}};
  send_at_ = at;
  first_sent_at_ = kNever;
  interval_ = retry_interval(round_trip_, 1ms);
}

void Dialer::take_refusal(Time now) {
  switch (info_.refusal) {
    case Refusal::kStale:
      return begin_connect(now);
    case Refusal::kNoLease:
      throw Failure(Error::kLeaseEnded, "the lease has ended");
    case Refusal::kNoRule:
      throw Failure(
          Error::kAccess,
          "no rule of its match table matches this grant; ask the lease's holder for a new one");
    case Refusal::kInUse:
      // The other program may just have died, which the node takes a moment to believe.
      if (now - started_at_ < 2s) return begin_connect(now + 50ms);
      throw Failure(Error::kBusy, "another program is using this lease");
    case Refusal::kOutsideSubnet:
      throw Failure(Error::kAccess, "it takes no copies from this subnet");
    case Refusal::kNotReady:
    case Refusal::kScrubbing:
      return begin_connect(now + std::min<Duration>((now - started_at_) / 4, 10ms));
    case Refusal::kWrongKey:
      throw Failure(Error::kAuthentication, "wrong key; use the key file that the node runs with");
    case Refusal::kBusy:
      throw Failure(Error::kBusy,
                    "no slot is free; one is freed when its program closes it, or about 10 s "
                    "after that program dies");
    case Refusal::kPlainNotAllowed:
      throw Failure(Error::kAuthentication,
                    "it doesn't allow plain mode; connect sealed, or start it with --plain");
    default:
      throw Failure(Error::kProtocol,
                    "it doesn't support the slot, mode, protocol or MTU asked for");
  }
}

void Dialer::poll(Time now, Outbox& out) {
  if (done() || now < send_at_) return;
  if (now - heard_at_ >= kPeerTimeout) {
    throw Failure(Error::kUnreachable,
                  "no answer for 4 s; check the address, that the node runs, and that no "
                  "firewall drops UDP");
  }
  // The other end of a copy may have a long run to finish first.
  if (now - started_at_ >= kHandshakeLimit && settings_.credential != Credential::kGrant) {
    throw Failure(Error::kBusy, "its slot was still not ready after 30 s");
  }
  // A lost probe and one that is too large look the same, so larger ones get a few more tries.
  if (stage_ == Stage::kDiscovering && datagram_bytes_ > 0 && larger_tries_left_-- == 0) {
    begin_connect(now);
    if (done()) return;
  }
  if (is_knocking_) {
    send_hello(nonce_, kInfoFrameBytes, settings_.path, out);
  } else if (stage_ == Stage::kDiscovering) {
    for (const size_t bytes : settings_.datagram_sizes) {
      if (bytes > datagram_bytes_) send_hello(nonce_, bytes, settings_.path, out);
    }
  } else {
    uint8_t* const frame = out.append(settings_.path, kConnectFrameBytes);
    store_handshake(frame, Opcode::kConnect, session_.connect);
    std::ranges::copy(session_.proof(Direction::kToNode), frame + kConnectFrameBytes - kTagBytes);
  }
  first_sent_at_ = std::min(first_sent_at_, now);
  send_at_ = now + interval_;
  interval_ = std::min(2 * interval_, kSlowestRetry);
}

}  // namespace isof
