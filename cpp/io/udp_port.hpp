#pragma once

#include "io/udp_receiver.hpp"
#include "io/udp_sender.hpp"

namespace isof {

class UdpPort final : public Port {
 public:
  explicit UdpPort(UdpSocket socket) : socket_(std::move(socket)) {}

  UdpSocket& socket() { return socket_; }

  int fd() const override { return socket_.fd(); }
  uint8_t* append(const Path& path, size_t bytes) override { return sender_.append(path, bytes); }
  void flush() override { sender_.flush(); }
  size_t receive_buffer_bytes() const override { return granted_receive_bytes(fd()); }
  bool take_port_closed() override { return std::exchange(socket_.peer_port_closed, false); }

 private:
  const Batch* take_batch() override { return receiver_.take_batch(); }

  UdpSocket socket_;
  UdpSender sender_{socket_};
  UdpReceiver receiver_{socket_};
};

}  // namespace isof
