// A slot whose kernel runs in a worker process. Its registers live here, so a read wakes no worker.
// Whatever is slow or needs a policy is a chore for the node's supervisor.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/shared_memory.hpp"
#include "node/control_block.hpp"
#include "protocol/slot.hpp"

namespace isof {

struct Chore {
  enum class Kind { kScrub, kLoadInstalled, kLoadUpload, kReset };

  Kind kind;
  uint32_t argument = 0;  // The catalog's index, or the upload's size.
};

class NativeSlot final : public Slot {
 public:
  explicit NativeSlot(std::string catalog) : catalog_(std::move(catalog)) {}

  State state() const override { return state_; }
  void begin_lease() override { state_ = State::kLeased; }
  void end_lease() override;
  uint8_t* locate(Region region, Access access, const Range& range, bool is_bulk) override;
  Syndrome read_register(uint32_t offset, uint32_t& value) override;
  Syndrome write_register(uint32_t offset, uint32_t value) override;
  bool run_in_progress() const override { return runs_started_ != signals_.runs_ended; }
  bool is_mapped_by_host() const override { return memory_->is_lent(); }
  Signals signals() const override { return signals_; }

  // Below zero without a worker.
  int worker_fd() const { return worker_.get(); }
  bool worker_is_running() const { return !sent_words_.empty(); }

  // Takes the worker's answer, if there is one.
  bool poll_worker();

  bool has_chore() const { return !chores_.empty(); }
  Chore take_chore();

  // The supervisor's answers. By then it has ended the previous worker.
  void finish_scrub(std::shared_ptr<SharedMemory> memory, std::shared_ptr<SharedMemory> upload,
                    const LocalTicket& ticket);
  void finish_load(Descriptor worker, uint32_t register_bytes);
  void refuse_load(std::string reason);

 private:
  Syndrome check_kernel_access(uint32_t offset) const;
  Syndrome start_run();
  Syndrome await_chore(Chore chore);
  void drive_kernel();
  void end_run(Fault fault);

  State state_ = State::kScrubbing;
  std::shared_ptr<SharedMemory> memory_, upload_;
  std::string catalog_;
  // Never shrinks, so that a late read of an earlier message stays in range.
  std::string message_ = std::string(4096, '\0');
  uint32_t message_bytes_ = 0;
  std::array<uint8_t, LocalTicket::kBytes> local_ticket_{};

  std::deque<Chore> chores_;
  std::optional<Syndrome> chore_outcome_;  // kPending while the supervisor works.

  ControlBlock control_;
  Descriptor worker_;
  uint32_t register_words_ = 0;       // Those that the kernel sees; 0 without an image.
  std::vector<uint32_t> sent_words_;  // The registers that the running kernel was given.
  bool interrupt_line_ = false;
  uint32_t runs_started_ = 0;
  Signals signals_;
};

}  // namespace isof
