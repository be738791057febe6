#include <openssl/crypto.h>

#include "crypto/crc32c.hpp"
#include "io/udp_socket.hpp"
#include "protocol/failure.hpp"
#include "python/bindings.hpp"

namespace isof {
namespace {

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Failure& failure) {
    const nb::object error =
        nb::module_::import_("isof._errors").attr("from_code")(int(failure.code()), failure.what());
    PyErr_SetObject(error.type().ptr(), error.ptr());
  } catch (const std::system_error& error) {
    errno = error.code().value();
    PyErr_SetFromErrno(PyExc_OSError);
  }
}

nb::dict host_features() {
  const UdpSocket socket = UdpSocket::bound_to(parse_address("127.0.0.1", 0));
  nb::dict features;
  features["openssl"] = OpenSSL_version(OPENSSL_VERSION);
  features["crc32c"] = crc32c_methods().front().name;
  features["gso"] = socket.has_gso();
  features["gro"] = socket.has_gro();
  features["receive_buffer_bytes"] = socket.receive_buffer_bytes();
  return features;
}

}  // namespace

Key key_from(const nb::bytes& bytes) {
  Key key;
  if (bytes.size() != key.size()) throw Failure(Error::kArgument, "a key has 16 bytes");
  std::memcpy(key.data(), bytes.data(), key.size());
  return key;
}

}  // namespace isof

NB_MODULE(_core, module) {
  // Daemon threads and forked children leave objects behind at exit on purpose.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(isof::translate);
  module.def("host_features", isof::host_features);
  isof::bind_host(module);
  isof::bind_node(module);
}
