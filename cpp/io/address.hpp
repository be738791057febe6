// Socket addresses as the engines' paths. IPv4 addresses are held in their IPv6-mapped form.
#pragma once

#include <netinet/in.h>

#include "protocol/datagram.hpp"

namespace isof {

union SocketAddress {
  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6;

  socklen_t size() const { return any.sa_family == AF_INET ? sizeof v4 : sizeof v6; }
};

bool is_ipv4(const Block& address);
Block mapped(in_addr address);

Path path_to(const SocketAddress& remote);
SocketAddress remote_of(const Path& path, int family);

}  // namespace isof
