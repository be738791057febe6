#include "io/address.hpp"

namespace isof {

Block mapped(in_addr address) {
  Block block{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xFF, 0xFF};
  std::memcpy(&block[12], &address, sizeof address);
  return block;
}

bool is_ipv4(const Block& address) { return std::memcmp(&address, mapped({}).data(), 12) == 0; }

Path path_to(const SocketAddress& remote) {
  if (remote.any.sa_family == AF_INET) {
    return {.remote = mapped(remote.v4.sin_addr), .port = ntohs(remote.v4.sin_port)};
  }
  Path path{.interface = remote.v6.sin6_scope_id, .port = ntohs(remote.v6.sin6_port)};
  std::memcpy(path.remote.data(), &remote.v6.sin6_addr, path.remote.size());
  return path;
}

SocketAddress remote_of(const Path& path, int family) {
  SocketAddress address{};
  if (family == AF_INET) {
    address.v4 = {.sin_family = AF_INET, .sin_port = htons(uint16_t(path.port))};
    std::memcpy(&address.v4.sin_addr, &path.remote[12], sizeof address.v4.sin_addr);
  } else {
    address.v6 = {.sin6_family = AF_INET6,
                  .sin6_port = htons(uint16_t(path.port)),
                  .sin6_scope_id = path.interface};
    std::memcpy(&address.v6.sin6_addr, path.remote.data(), path.remote.size());
  }
  return address;
}

}  // namespace isof
