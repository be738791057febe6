#include "node/native_slot.hpp"

#include <sys/socket.h>

#include <algorithm>

namespace isof {
namespace {

constexpr uint32_t kFirstShellRegister = uint32_t(ShellRegister::kRun);
constexpr size_t kFirstArgumentWord = KernelRegister::kFirstArgument / 4;

MutableBytes bytes_of(std::string& text) {
  return {reinterpret_cast<uint8_t*>(text.data()), text.size()};
}

Fault fault_of(uint32_t status) {
  if (status == ISOF_DONE) return Fault::kNone;
  return status == ISOF_OUT_OF_RANGE ? Fault::kOutOfRange : Fault::kFailed;
}

}  // namespace

void NativeSlot::end_lease() {
  *this = NativeSlot(std::move(catalog_));
  chores_.push_back({Chore::Kind::kScrub});
}

void NativeSlot::finish_scrub(std::shared_ptr<SharedMemory> memory,
                              std::shared_ptr<SharedMemory> upload, const LocalTicket& ticket) {
  ticket.store(local_ticket_.data());
  memory_ = std::move(memory);
  upload_ = std::move(upload);
  state_ = State::kFree;
}

uint8_t* NativeSlot::locate(Region region, Access access, const Range& range, bool is_bulk) {
  if (region == Region::kMemory) return memory_->locate(range, is_bulk);
  if (access == Access::kWrite)
    return region == Region::kUpload ? upload_->locate(range, is_bulk) : nullptr;
  if (region == Region::kCatalog) return locate_in(bytes_of(catalog_), range);
  return region == Region::kMessage ? locate_in(bytes_of(message_), range) : nullptr;
}

Syndrome NativeSlot::check_kernel_access(uint32_t offset) const {
  if (offset >= ControlBlock::kBytes) return Syndrome::kBadRegister;
  if (register_words_ == 0) return Syndrome::kNoImage;
  return signals_.slot_fault == Fault::kNone ? Syndrome::kOk : Syndrome::kKernelFaulted;
}

Syndrome NativeSlot::read_register(uint32_t offset, uint32_t& value) {
  if (offset < kFirstShellRegister) {
    const Syndrome syndrome = check_kernel_access(offset);
    if (syndrome == Syndrome::kOk) value = control_.read(offset);
    return syndrome;
  }
  if (const uint32_t at = offset - uint32_t(ShellRegister::kLocalTicket);
      at < local_ticket_.size()) {
    value = load_word<uint32_t>(&local_ticket_[at]);
    return Syndrome::kOk;
  }
  switch (ShellRegister(offset)) {
    case ShellRegister::kRunsStarted:
      value = runs_started_;
      return Syndrome::kOk;
    case ShellRegister::kUploadBytes:
      value = uint32_t(upload_->size());
      return Syndrome::kOk;
    case ShellRegister::kCatalogBytes:
      value = uint32_t(catalog_.size());
      return Syndrome::kOk;
    case ShellRegister::kMessageBytes:
      value = message_bytes_;
      return Syndrome::kOk;
    default:
      return Syndrome::kBadRegister;
  }
}

Syndrome NativeSlot::write_register(uint32_t offset, uint32_t value) {
  if (offset < kFirstShellRegister) {
    const Syndrome syndrome = check_kernel_access(offset);
    if (syndrome != Syndrome::kOk) return syndrome;
    control_.write(offset, value);
    drive_kernel();
    return Syndrome::kOk;
  }
  switch (ShellRegister(offset)) {
    case ShellRegister::kRun:
      return start_run();
    case ShellRegister::kReset:
      return register_words_ == 0 ? Syndrome::kOk : await_chore({Chore::Kind::kReset});
    case ShellRegister::kLoadInstalled:
      return await_chore({Chore::Kind::kLoadInstalled, value});
    case ShellRegister::kLoadUpload:
      return await_chore({Chore::Kind::kLoadUpload, value});
    default:
      return Syndrome::kBadRegister;
  }
}

Syndrome NativeSlot::start_run() {
  const Syndrome syndrome = check_kernel_access(KernelRegister::kControl);
  if (syndrome != Syndrome::kOk) return syndrome;
  if (control_.is_started()) return Syndrome::kKernelBusy;
  ++runs_started_;
  control_.start();
  drive_kernel();
  return Syndrome::kOk;
}

void NativeSlot::drive_kernel() {
  const bool was_raised = std::exchange(interrupt_line_, control_.interrupt_line());
  if (interrupt_line_ && !was_raised) ++signals_.interrupts;
  if (!control_.is_started() || worker_is_running()) return;
  sent_words_.assign(control_.words.begin(), control_.words.begin() + register_words_);
  // If the worker is gone, poll_worker() finds that out.
  send(worker_fd(), sent_words_.data(), 4 * sent_words_.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

bool NativeSlot::poll_worker() {
  if (!worker_) return false;
  uint32_t words[ISOF_REGISTER_WORDS];
  const ssize_t bytes = recv(worker_fd(), words, sizeof words, MSG_DONTWAIT);
  if (bytes < 0 && errno == EAGAIN) return false;
  if (!worker_is_running() || size_t(bytes) != 4 * sent_words_.size()) {
    worker_ = {};
    // During a chore it is the supervisor that ends the worker, and its answer settles the run.
    if (chore_outcome_ != Syndrome::kPending) end_run(signals_.slot_fault = Fault::kCrashed);
    return true;
  }
  for (size_t word = kFirstArgumentWord; word < sent_words_.size(); ++word) {
    if (words[word] != sent_words_[word]) control_.words[word] = words[word];
  }
  end_run(signals_.slot_fault = fault_of(words[0]));
  return true;
}

void NativeSlot::end_run(Fault fault) {
  sent_words_.clear();
  if (run_in_progress()) {
    ++signals_.runs_ended;
    signals_.run_fault = fault;
    control_.finish_acknowledged();
  } else if (fault == Fault::kNone) {
    control_.finish();
    drive_kernel();
  }
}

Syndrome NativeSlot::await_chore(Chore chore) {
  if (!chore_outcome_) {
    chores_.push_back(chore);
    chore_outcome_ = Syndrome::kPending;
  }
  if (chore_outcome_ == Syndrome::kPending) return Syndrome::kPending;
  return *std::exchange(chore_outcome_, std::nullopt);
}

Chore NativeSlot::take_chore() {
  const Chore chore = chores_.front();
  chores_.pop_front();
  return chore;
}

void NativeSlot::finish_load(Descriptor worker, uint32_t register_bytes) {
  if (state_ != State::kLeased) return;
  end_run(Fault::kStopped);
  worker_ = std::move(worker);
  register_words_ =
      std::clamp(register_bytes, KernelRegister::kFirstArgument, ControlBlock::kBytes) / 4;
  control_ = {};
  interrupt_line_ = false;
  signals_.slot_fault = Fault::kNone;
  chore_outcome_ = Syndrome::kOk;
}

void NativeSlot::refuse_load(std::string reason) {
  if (state_ != State::kLeased) return;
  if (register_words_ > 0 && !worker_) end_run(signals_.slot_fault = Fault::kCrashed);
  message_bytes_ = uint32_t(reason.copy(message_.data(), message_.size()));
  chore_outcome_ = Syndrome::kImageRefused;
}

}  // namespace isof
