#include "protocol/router.hpp"

namespace isof {

Path path_via(const Route& route) {
  return {.remote = route.address, .port = route.port, .routed_to = route.destination_id};
}

uint8_t* Router::Wrapper::append(const Path& path, size_t bytes) {
  if (!path.routed_to) return out_.append(path, bytes);
  uint8_t* const header = out_.append(path.next_hop(), RoutingHeader::kBytes + bytes);
  RoutingHeader{Opcode::kRouted, path.hop_limit ? path.hop_limit : kMaxHops, false, router_.own_id_,
                path.routed_to}
      .store(header);
  return header + RoutingHeader::kBytes;
}

void Router::configure(uint32_t own_id, const std::vector<Route>& routes, bool is_closed) {
  own_id_ = own_id;
  is_closed_ = is_closed;
  routes_.clear();
  neighbours_.clear();
  for (const Route& route : routes) {
    routes_[route.destination_id] = route;
    neighbours_.emplace(route.address, route.port);
  }
}

const Route* Router::find(uint32_t destination_id) const {
  const auto found = routes_.find(destination_id);
  return found == routes_.end() || destination_id == 0 ? nullptr : &found->second;
}

bool Router::may_exchange_with(uint32_t id) const {
  const Route* const route = find(id);
  return route ? !route->transit_only : !is_closed_;
}

std::optional<Path> Router::handle(const Datagram& datagram, Outbox& out) {
  const MutableBytes bytes = datagram.bytes;
  if (bytes.size() < RoutingHeader::kBytes + kHeaderBytes ||
      !neighbours_.contains({datagram.path.remote, datagram.path.port})) {
    ++not_forwarded;
    return std::nullopt;
  }
  auto header = RoutingHeader::load(bytes.data());
  Path back = datagram.path;
  back.routed_to = header.source_id;
  if (header.source_id != 0 && header.destination_id == own_id_) return back;
  const Route* const route = find(header.destination_id);
  if (route && header.hop_limit > 1) {
    header.hop_limit = std::min<uint32_t>(header.hop_limit, kMaxHops) - 1;
    header.congested |= datagram.ecn_marked;  // The next hop's IP header starts unmarked.
    header.store(bytes.data());
    std::memcpy(out.append(path_via(*route).next_hop(), bytes.size()), bytes.data(), bytes.size());
    ++forwarded;
  } else {
    ++not_forwarded;
    if (header.source_id != 0) send_notice(datagram, back, route, out);
  }
  return std::nullopt;
}

void Router::send_notice(const Datagram& datagram, const Path& back, const Route* route,
                         Outbox& out) {
  const std::optional<Frame> frame = parse_frame(datagram.bytes.subspan(RoutingHeader::kBytes));
  if (!frame || frame->bth.opcode != Opcode::kHello) return;
  // In a loop, the way that the HELLO came is not the way back.
  const Route* const to_source = find(back.routed_to);
  uint8_t* const notice =
      Wrapper(*this, out).append(to_source ? path_via(*to_source) : back, kInfoFrameBytes);
  std::memset(notice, 0, kInfoFrameBytes);
  store_handshake(
      notice, Opcode::kNotice,
      Notice{frame->header<Hello>().nonce, route ? Syndrome::kHopLimit : Syndrome::kNoRoute});
  if (route) route->store(notice + Bth::kBytes + Notice::kBytes);
}

}  // namespace isof
