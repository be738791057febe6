// The plain-socket peers: one TCP stream, TLS 1.3 over it, and a busy-polled UDP round trip.
//
//   sockets tcp|tls serve   HOST 0    SIZE_BYTES ALGORITHM COUNT RTO_MIN_US
//   sockets tcp|tls connect HOST PORT SIZE_BYTES ALGORITHM COUNT RTO_MIN_US
//   sockets udp     serve   HOST 0    SIZE_BYTES
//   sockets udp     connect HOST PORT SIZE_BYTES COUNT
//   sockets openssl-version
//
// A server prints "listening on HOST:PORT" and serves one client. A stream client makes COUNT
// transfers per line of standard input, so that its buffers stay warm between rounds. It prints
// "started" as the first begins, and the seconds of each once all are checked. An RTO_MIN_US of 0
// keeps the kernel's. The UDP client prints its median round trip in seconds.

#include <arpa/inet.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "peer.hpp"

namespace {

// TLS records hold 16 KB, and a system call for each would cost as much as the cipher.
constexpr size_t kTlsBatchBytes = 256 << 10;
// Ends a spinning process whose partner is gone.
constexpr unsigned kSpinLimitSeconds = 60;
// TCP_RTO_MIN_US, which headers before Linux 6.15 lack.
constexpr int kTcpRtoMinUs = 45;

void Report(double seconds) {
  std::printf("%.9f\n", seconds);
  std::fflush(stdout);
}

int Bind(int type, sockaddr_in address) {
  const int fd = socket(AF_INET, type, 0);
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  socklen_t length = sizeof address;
  Require(bind(fd, generic, length) == 0, "bind");
  Require(type != SOCK_STREAM || listen(fd, 1) == 0, "listen");
  Require(getsockname(fd, generic, &length) == 0, "getsockname");
  Announce(address);
  return fd;
}

int Connect(int type, sockaddr_in address) {
  const int fd = socket(AF_INET, type, 0);
  Require(connect(fd, reinterpret_cast<sockaddr*>(&address), sizeof address) == 0, "connect");
  return fd;
}

// Both ends are this program and the data is a test pattern, so the key is no secret.
unsigned SharedKey(unsigned char* key) {
  constexpr unsigned kKeyBytes = 32;
  std::memset(key, 1, kKeyBytes);
  return kKeyBytes;
}

// A connected TCP socket, with or without TLS. It lasts as long as the process.
class Stream {
 public:
  Stream(int fd, const std::string& algorithm, int rto_min_us) : fd_(fd) {
    const int on = 1;
    Require(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on) == 0, "TCP_NODELAY");
    // Set once connected, because connecting applies the route's choice.
    Require(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, algorithm.data(), algorithm.size()) == 0,
            "TCP_CONGESTION");
    Require(!rto_min_us ||
                setsockopt(fd, IPPROTO_TCP, kTcpRtoMinUs, &rto_min_us, sizeof rto_min_us) == 0,
            "TCP_RTO_MIN_US");
  }

  void StartTls(bool serving) {
    SSL_CTX* context = SSL_CTX_new(TLS_method());
    Require(context && SSL_CTX_set_min_proto_version(context, TLS1_3_VERSION) &&
                SSL_CTX_set_ciphersuites(context, "TLS_AES_128_GCM_SHA256"),
            "TLS set-up");
    SSL_CTX_set_read_ahead(context, 1);
    SSL_CTX_set_default_read_buffer_len(context, kTlsBatchBytes);
    SSL_CTX_set_psk_server_callback(
        context, [](SSL*, const char*, unsigned char* key, unsigned) { return SharedKey(key); });
    SSL_CTX_set_psk_client_callback(
        context, [](SSL*, const char*, char* name, unsigned room, unsigned char* key, unsigned) {
          std::snprintf(name, room, "benchmark");
          return SharedKey(key);
        });

    tls_ = SSL_new(context);
    BIO* batch = BIO_new(BIO_f_buffer());
    Require(tls_ && batch && BIO_set_write_buffer_size(batch, kTlsBatchBytes), "TLS set-up");
    SSL_set_bio(tls_, BIO_new_socket(fd_, BIO_NOCLOSE),
                BIO_push(batch, BIO_new_socket(fd_, BIO_NOCLOSE)));
    Require((serving ? SSL_accept(tls_) : SSL_connect(tls_)) == 1, "TLS handshake");
  }

  void Send(const void* data, size_t size_bytes) {
    const char* bytes = static_cast<const char*>(data);
    for (size_t done = 0; done < size_bytes;) {
      const int most = Step(size_bytes - done);
      const ssize_t sent =
          tls_ ? SSL_write(tls_, bytes + done, most) : send(fd_, bytes + done, most, 0);
      Require(sent > 0, "send");
      done += sent;
    }
    Require(!tls_ || BIO_flush(SSL_get_wbio(tls_)) == 1, "send");
  }

  // False if the other end has left.
  bool Receive(void* data, size_t size_bytes) {
    char* bytes = static_cast<char*>(data);
    for (size_t done = 0; done < size_bytes;) {
      const int most = Step(size_bytes - done);
      const ssize_t received =
          tls_ ? SSL_read(tls_, bytes + done, most) : recv(fd_, bytes + done, most, 0);
      if (received <= 0) return false;
      done += received;
    }
    return true;
  }

 private:
  // OpenSSL counts in int.
  static int Step(size_t left_bytes) { return std::min<size_t>(left_bytes, 1 << 30); }

  int fd_;
  SSL* tls_ = nullptr;
};

// Answers each transfer at once, which stops the sender's clock. The verdict follows only the last
// of a batch: a second packet in flight would help TCP to notice the loss of the first.
void ReceiveTransfers(Stream& stream, std::span<uint64_t> buffer, size_t count) {
  uint8_t intact = 1;
  for (size_t number = 1; stream.Receive(buffer.data(), buffer.size_bytes()); ++number) {
    const uint8_t arrived = 1;
    stream.Send(&arrived, 1);
    intact &= HoldsPattern(buffer, number);
    if (number % count == 0) stream.Send(&intact, 1);
  }
}

void SendTransfers(Stream& stream, std::span<uint64_t> buffer, size_t count) {
  std::string line;
  for (size_t number = 1; std::getline(std::cin, line);) {
    uint8_t answer = 0;
    std::vector<double> seconds;
    while (seconds.size() < count) {
      FillWithPattern(buffer, number++);
      if (seconds.empty()) std::cout << "started" << std::endl;
      const auto start = Clock::now();
      stream.Send(buffer.data(), buffer.size_bytes());
      Require(stream.Receive(&answer, 1), "receive");
      seconds.push_back(SecondsSince(start));
    }
    Require(stream.Receive(&answer, 1) && answer == 1, "the byte-for-byte check");
    std::ranges::for_each(seconds, Report);
  }
}

void SpinReceive(int fd, std::vector<char>& message) {
  ssize_t received;
  while ((received = recv(fd, message.data(), message.size(), MSG_DONTWAIT)) < 0) {
    Require(errno == EAGAIN, "receive");
  }
  Require(received == std::ssize(message), "the length check");
}

void SendDatagram(int fd, const std::vector<char>& message) {
  Require(send(fd, message.data(), message.size(), 0) == std::ssize(message), "send");
}

[[noreturn]] void Echo(int fd, size_t size_bytes) {
  // A connected socket keeps its route instead of looking it up for each reply.
  sockaddr_in client{};
  auto* generic = reinterpret_cast<sockaddr*>(&client);
  socklen_t length = sizeof client;
  Require(recvfrom(fd, nullptr, 0, MSG_PEEK, generic, &length) == 0, "receive");
  Require(connect(fd, generic, length) == 0, "connect");
  std::vector<char> message(size_bytes);
  for (;;) {
    SpinReceive(fd, message);
    SendDatagram(fd, message);
  }
}

void Ping(int fd, size_t size_bytes, size_t count) {
  std::vector<char> question(size_bytes), answer(size_bytes);
  std::vector<double> seconds;
  // The first half warms up.
  for (size_t i = 0; i < 2 * count; ++i) {
    std::ranges::fill(question, static_cast<char>(i));
    const auto start = Clock::now();
    SendDatagram(fd, question);
    SpinReceive(fd, answer);
    if (i >= count) seconds.push_back(SecondsSince(start));
    Require(answer == question, "the byte-for-byte check");
  }
  std::ranges::sort(seconds);
  Report(seconds.at(count / 2));
}

}  // namespace

int main(int argc, char** argv) {
  std::atexit([] { ERR_print_errors_fp(stderr); });
  const std::vector<std::string> arguments(argv + 1, argv + argc);
  const std::string protocol = arguments.at(0);
  if (protocol == "openssl-version") {
    std::puts(OpenSSL_version(OPENSSL_VERSION_STRING));
    return 0;
  }
  const bool serving = arguments.at(1) == "serve";
  const sockaddr_in address = ParseAddress(arguments.at(2), arguments.at(3));
  const size_t size_bytes = std::stoull(arguments.at(4));

  if (protocol == "udp") {
    alarm(kSpinLimitSeconds);
    if (serving) Echo(Bind(SOCK_DGRAM, address), size_bytes);
    Ping(Connect(SOCK_DGRAM, address), size_bytes, std::stoull(arguments.at(5)));
    return 0;
  }

  const std::span<uint64_t> buffer = WarmBuffer(size_bytes);
  const int fd = serving ? accept(Bind(SOCK_STREAM, address), nullptr, nullptr)
                         : Connect(SOCK_STREAM, address);
  const size_t count = std::stoull(arguments.at(6));
  Stream stream(fd, arguments.at(5), std::stoi(arguments.at(7)));
  if (protocol == "tls") stream.StartTls(serving);
  if (serving) {
    ReceiveTransfers(stream, buffer, count);
  } else {
    SendTransfers(stream, buffer, count);
  }
}
