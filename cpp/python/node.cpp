#include <fcntl.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>

#include "node/server.hpp"
#include "python/bindings.hpp"

namespace isof {
namespace {

// Sharing Python's own object would make the server's thread take the GIL to let go of it.
struct PythonMemory {
  std::shared_ptr<SharedMemory> memory;
};

struct PythonServer {
  ~PythonServer() {
    if (fork_depth() != created_at_depth) static_cast<void>(server.release());
  }

  std::unique_ptr<Server> server;
  unsigned created_at_depth = fork_depth();
};

}  // namespace

void bind_node(nb::module_& module) {
  nb::class_<PythonMemory>(module, "SharedMemory")
      .def("__init__",
           [](PythonMemory* self, size_t bytes) {
             new (self) PythonMemory{std::make_shared<SharedMemory>(bytes)};
           })
      .def("fileno", [](const PythonMemory& self) { return self.memory ? self.memory->fd() : -1; })
      .def(
          "discard", [](PythonMemory& self) { self.memory->discard(); }, ReleaseGil())
      .def("close", [](PythonMemory& self) { self.memory.reset(); }, ReleaseGil());

  nb::enum_<Chore::Kind>(module, "ChoreKind")
      .value("SCRUB", Chore::Kind::kScrub)
      .value("LOAD_INSTALLED", Chore::Kind::kLoadInstalled)
      .value("LOAD_UPLOAD", Chore::Kind::kLoadUpload)
      .value("RESET", Chore::Kind::kReset);

  nb::class_<Chore>(module, "Chore")
      .def_ro("kind", &Chore::kind)
      .def_ro("argument", &Chore::argument);

  nb::class_<PythonServer>(module, "Server")
      .def("__init__",
           [](PythonServer* self, const Endpoint& local, const nb::bytes& key, uint64_t node,
              uint64_t memory_bytes, size_t slots, bool allows_plain, const std::string& catalog) {
             new (self) PythonServer{std::make_unique<Server>(
                 Server::Options{path_from(local), block_from(key), node, memory_bytes, slots,
                                 allows_plain, catalog})};
           })
      .def("next_key",
           [](PythonServer& self) -> std::optional<nb::bytes> {
             const std::optional<Key> key = (nb::gil_scoped_release(), self.server->next_key());
             return key ? std::optional(nb::bytes(key->data(), key->size())) : std::nullopt;
           })
      .def("use_key",
           [](PythonServer& self, const nb::bytes& bytes) {
             const Key key = block_from(bytes);
             const nb::gil_scoped_release released;
             self.server->use_key(key);
           })
      .def("port", [](const PythonServer& self) { return self.server->port(); })
      .def(
          "next_chore",
          [](PythonServer& self, size_t slot) { return self.server->next_chore(slot); },
          ReleaseGil())
      .def("finish_scrub",
           [](PythonServer& self, size_t index, const PythonMemory& memory,
              const PythonMemory& upload, const nb::bytes& host, const nb::bytes& door,
              const nb::bytes& token) {
             const LocalTicket ticket{block_from(host), block_from(door), block_from(token)};
             const nb::gil_scoped_release released;
             self.server->update(index, [&](NativeSlot& slot) {
               slot.finish_scrub(memory.memory, upload.memory, ticket);
             });
           })
      .def(
          "add_ethernet",
          [](PythonServer& self, uint32_t interface) { self.server->add_ethernet(interface); },
          ReleaseGil())
      .def(
          "finish_load",
          [](PythonServer& self, size_t index, int channel, uint32_t register_bytes) {
            Descriptor worker(checked(fcntl(channel, F_DUPFD_CLOEXEC, 0), "fcntl"));
            self.server->update(index, [&](NativeSlot& slot) {
              slot.finish_load(std::move(worker), register_bytes);
            });
          },
          ReleaseGil())
      .def(
          "refuse_load",
          [](PythonServer& self, size_t index, const std::string& reason) {
            self.server->update(index, [&](NativeSlot& slot) { slot.refuse_load(reason); });
          },
          ReleaseGil())
      .def("stop", [](PythonServer& self) { self.server->stop(); }, ReleaseGil());
}

}  // namespace isof
