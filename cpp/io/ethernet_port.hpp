// Datagrams directly on Ethernet. Each follows its 16-bit length, since short frames are padded.
#pragma once

#include <optional>
#include <vector>

#include "io/descriptor.hpp"
#include "io/port.hpp"

namespace isof {

class EthernetPort final : public Port {
 public:
  static constexpr size_t kLengthBytes = 2;

  // Throws std::system_error: EPERM without CAP_NET_RAW. With a `peer`, takes only its frames.
  explicit EthernetPort(uint32_t interface, std::optional<Block> peer = std::nullopt);

  size_t mtu() const { return mtu_; }

  int fd() const override { return fd_.get(); }
  uint8_t* append(const Path& path, size_t bytes) override;
  void flush() override;
  size_t receive_buffer_bytes() const override;

 private:
  const Batch* take_batch() override;

  Descriptor fd_;
  uint32_t interface_;
  std::optional<Block> peer_;
  size_t mtu_;
  std::vector<uint8_t> outgoing_, incoming_;
  Block outgoing_to_{};
  Batch batch_;
};

}  // namespace isof
