// The libfabric peer: RMA writes over `udp;ofi_rxd`, its reliable protocol on UDP.
//
//   libfabric serve   HOST SIZE_BYTES
//   libfabric connect HOST SIZE_BYTES SERVER_HOST SERVER_PORT
//   libfabric version
//
// Each line of the client's standard input is a limit in seconds, and starts a transfer. At its end
// or at the limit the client prints the bytes delivered and the seconds. Once the writes under way
// are over too, it prints how many bytes it wrote in all.
//
// The provider works only while it is polled. So at one line of its standard input the server
// prints "polling" and polls until the next, which gives the bytes to check; then it prints
// "checked" and sleeps.

#include <poll.h>
#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_endpoint.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_rma.h>

#include <iostream>
#include <vector>

#include "peer.hpp"

namespace {

// Progress is known only by whole writes, so a transfer is many, with enough of them under way to
// fill the provider's window.
constexpr size_t kWriteBytes = 256 << 10;
constexpr size_t kWritesUnderWay = 8;
constexpr uint64_t kKey = 1;
// Keeps the server's look at its standard input out of the measurement.
constexpr int kPollsPerLook = 1000;

void Check(ssize_t status, const char* what) {
  if (status >= 0) return;
  std::fprintf(stderr, "libfabric: %s failed: %s\n", what, fi_strerror(-status));
  std::exit(1);
}

// A reliable-datagram endpoint on the given local address. It lasts as long as the process.
class Endpoint {
 public:
  explicit Endpoint(const std::string& host) {
    fi_info* hints = fi_allocinfo();
    hints->caps = FI_RMA;
    hints->addr_format = FI_SOCKADDR_IN;
    hints->ep_attr->type = FI_EP_RDM;
    hints->tx_attr->op_flags = FI_DELIVERY_COMPLETE;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    // With no mode bits, we choose the key, and remote addresses are offsets.
    hints->domain_attr->mr_mode = 0;
    hints->fabric_attr->prov_name = strdup("udp;ofi_rxd");
    fi_info* info;
    Check(fi_getinfo(FI_VERSION(1, 9), host.c_str(), "0", FI_SOURCE, hints, &info), "fi_getinfo");

    fid_fabric* fabric;
    fi_av_attr addresses{};
    fi_cq_attr completions{};
    completions.format = FI_CQ_FORMAT_CONTEXT;
    Check(fi_fabric(info->fabric_attr, &fabric, nullptr), "fi_fabric");
    Check(fi_domain(fabric, info, &domain_, nullptr), "fi_domain");
    Check(fi_av_open(domain_, &addresses, &addresses_, nullptr), "fi_av_open");
    Check(fi_cq_open(domain_, &completions, &completions_, nullptr), "fi_cq_open");
    Check(fi_endpoint(domain_, info, &endpoint_, nullptr), "fi_endpoint");
    Check(fi_ep_bind(endpoint_, &addresses_->fid, 0), "fi_ep_bind");
    Check(fi_ep_bind(endpoint_, &completions_->fid, FI_TRANSMIT | FI_RECV), "fi_ep_bind");
    Check(fi_enable(endpoint_), "fi_enable");
  }

  sockaddr_in Expose(std::span<uint64_t> buffer) {
    fid_mr* region;
    Check(fi_mr_reg(domain_, buffer.data(), buffer.size_bytes(), FI_REMOTE_WRITE, 0, kKey, 0,
                    &region, nullptr),
          "fi_mr_reg");
    sockaddr_in address;
    size_t length = sizeof address;
    Check(fi_getname(&endpoint_->fid, &address, &length), "fi_getname");
    return address;
  }

  void Aim(const sockaddr_in& server) {
    Require(fi_av_insert(addresses_, &server, 1, &server_, 0, nullptr) == 1, "fi_av_insert");
  }

  // False if the provider has no room for it yet.
  bool Write(std::span<const uint64_t> buffer, size_t offset) {
    const void* data = std::as_bytes(buffer).data() + offset;
    const ssize_t status =
        fi_write(endpoint_, data, kWriteBytes, nullptr, server_, offset, kKey, nullptr);
    if (status != -FI_EAGAIN) Check(status, "fi_write");
    return status == 0;
  }

  // Lets the provider work, and returns the bytes of the writes that have completed.
  size_t Poll() {
    fi_cq_entry entries[kWritesUnderWay];
    const ssize_t count = fi_cq_read(completions_, entries, kWritesUnderWay);
    if (count == -FI_EAGAIN) return 0;
    Check(count, "fi_cq_read");
    return count * kWriteBytes;
  }

 private:
  fid_domain* domain_;
  fid_av* addresses_;
  fid_cq* completions_;
  fid_ep* endpoint_;
  fi_addr_t server_ = FI_ADDR_UNSPEC;
};

void Serve(Endpoint& endpoint, std::span<uint64_t> buffer) {
  Announce(endpoint.Expose(buffer));
  std::string line;
  for (uint8_t generation = 1; std::getline(std::cin, line); ++generation) {
    std::cout << "polling" << std::endl;
    for (pollfd input{fileno(stdin), POLLIN, 0}; poll(&input, 1, 0) == 0;) {
      for (int i = 0; i < kPollsPerLook; ++i) endpoint.Poll();
    }
    if (!std::getline(std::cin, line)) return;
    const size_t words = std::stoull(line) / sizeof(uint64_t);
    Require(HoldsPattern(buffer.first(words), generation), "the byte-for-byte check");
    std::cout << "checked" << std::endl;
  }
}

void WriteTransfers(Endpoint& endpoint, std::span<uint64_t> buffer) {
  std::string line;
  for (uint8_t generation = 1; std::getline(std::cin, line); ++generation) {
    const double limit_seconds = std::stod(line);
    FillWithPattern(buffer, generation);
    size_t issued = 0, delivered = 0;
    const auto start = Clock::now();
    while (delivered < buffer.size_bytes() && SecondsSince(start) < limit_seconds) {
      const size_t most = std::min(buffer.size_bytes(), delivered + kWritesUnderWay * kWriteBytes);
      while (issued < most && endpoint.Write(buffer, issued)) issued += kWriteBytes;
      delivered += endpoint.Poll();
    }
    std::cout << delivered << ' ' << SecondsSince(start) << std::endl;
    while (delivered < issued) delivered += endpoint.Poll();
    std::cout << issued << std::endl;
  }
}

}  // namespace

int main(int argc, char** argv) {
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  if (arguments.at(0) == "version") {
    std::printf("%u.%u\n", FI_MAJOR(fi_version()), FI_MINOR(fi_version()));
    return 0;
  }
  Endpoint endpoint(arguments.at(1));
  const std::span<uint64_t> buffer = WarmBuffer(std::stoull(arguments.at(2)));
  Require(buffer.size_bytes() % kWriteBytes == 0, "dividing SIZE_BYTES into writes");
  if (arguments.at(0) == "serve") {
    Serve(endpoint, buffer);
  } else {
    endpoint.Aim(ParseAddress(arguments.at(3), arguments.at(4)));
    WriteTransfers(endpoint, buffer);
  }
}
