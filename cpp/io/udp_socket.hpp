// A UDP socket set up for the transport: large buffers, no fragments, ECN and arrival times.
#pragma once

#include "io/address.hpp"
#include "io/descriptor.hpp"

namespace isof {

// Linux's limits for one segmented send.
inline constexpr size_t kMaxSendBytes = 65507;
inline constexpr size_t kMaxSegments = 64;

// Two such payloads fill one send. Larger ones need an allocation that costs more than they save.
inline constexpr uint32_t kMaxPayloadBytes = 32640;

// What each socket asks for.
inline constexpr int kSocketBufferBytes = 4 << 20;

// The payload bytes that can wait in a socket without a drop.
size_t granted_receive_bytes(int fd);

class UdpSocket {
 public:
  // These throw std::system_error.
  static UdpSocket bound_to(const Path& local);
  static UdpSocket connected_to(const Path& remote);

  // A socket on this bound one's port that takes over all traffic with one peer.
  UdpSocket branch_to(const Path& path);

  int fd() const { return fd_.get(); }
  int family() const { return family_; }
  bool is_connected() const { return is_connected_; }
  uint16_t local_port() const;

  // Only when connected.
  const Path& peer() const { return peer_; }

  bool has_gso() const { return has_gso_; }
  bool has_gro() const { return has_gro_; }

  // Only when connected: the IP and UDP headers' size, and the MTU that the kernel believes in.
  size_t header_bytes() const { return family_ == AF_INET ? 28 : 48; }
  size_t route_mtu() const;

  void allow_fragments(bool allowed);

  // Linux reports it on whichever call comes next.
  bool peer_port_closed = false;

 private:
  explicit UdpSocket(int family);
  bool set(int level, int option, int value);

  Descriptor fd_;
  int family_;
  bool is_connected_ = false;
  Path peer_;
  bool has_gso_, has_gro_;
};

}  // namespace isof
