#include "protocol/tenancy.hpp"

#include <utility>

#include "protocol/responder.hpp"

namespace isof {

class Tenancy::Tenant final : public Slot {
 public:
  Tenant(Tenancy& tenancy, bool is_visitor)
      : tenancy_(tenancy),
        shell_(tenancy.shell),
        epoch_(shell_.epoch()),
        is_visitor_(is_visitor),
        earlier_interrupts_(shell_.signals().interrupts) {}

  State state() const override {
    return tenancy_.tenure_ != Tenure::kNone && shell_.epoch() == epoch_ ? State::kLeased
                                                                         : State::kFree;
  }

  void end_lease() override {
    if (state() != State::kLeased) return;
    if (--tenancy_.connections_ == 0 && tenancy_.tenure_ != Tenure::kHeld) return tenancy_.end();
    if (!is_visitor_) shell_.disown_step();
  }

  // While something else keeps the lease, its program may sit in a debugger.
  bool outlasts_silence() const override {
    return !is_visitor_ && state() == State::kLeased &&
           (tenancy_.tenure_ == Tenure::kHeld || tenancy_.connections_ > 1);
  }

  uint8_t* locate(Region region, Access access, const Range& range, bool is_bulk) override {
    return shell_.locate(region, access, range, is_bulk);
  }
  Syndrome read_register(uint32_t offset, uint32_t& value) override {
    return shell_.read_register(offset, value);
  }
  Syndrome write_register(uint32_t offset, uint32_t value) override {
    if (is_visitor_ && offset >= uint32_t(ShellRegister::kRun)) return Syndrome::kBadRegister;
    return shell_.write_register(offset, value);
  }
  bool abandon_step() override { return !is_visitor_ && shell_.abandon_step(); }
  std::optional<Route> culprit() const override { return shell_.culprit(); }
  bool run_in_progress() const override { return shell_.run_in_progress(); }
  Traffic* traffic() override { return shell_.traffic(); }

  Signals signals() const override {
    Signals signals = shell_.signals();
    signals.interrupts -= earlier_interrupts_;
    return signals;
  }

 private:
  Tenancy& tenancy_;
  Shell& shell_;
  uint32_t epoch_;
  bool is_visitor_;
  uint32_t earlier_interrupts_;  // Those of the lease's earlier programs.
};

void Tenancy::begin(Tenure tenure) {
  shell.begin_lease();
  tenure_ = tenure;
  earlier_keys.clear();
  is_new_ = true;
}

void Tenancy::end() {
  shell.end_lease();
  tenure_ = Tenure::kNone;
  connections_ = 0;
  new_term_.reset();
  term_ends_at_ = claim_by_ = kNever;
}

std::unique_ptr<Slot> Tenancy::admit(bool is_visitor) {
  ++connections_;
  claim_by_ = kNever;
  return std::make_unique<Tenant>(*this, is_visitor);
}

bool Tenancy::poll(Time now, Outbox& out) {
  if (new_term_) term_ends_at_ = now + *std::exchange(new_term_, std::nullopt);
  if (std::exchange(is_new_, false) && tenure_ == Tenure::kManaged && connections_ == 0) {
    claim_by_ = now + Responder::kLeaseSilence;
  }
  if (now >= std::min(term_ends_at_, claim_by_)) end();
  return shell.poll(now, out);
}

SlotStatus Tenancy::status() const {
  const Traffic& traffic = shell.traffic_so_far();
  return {.state = shell.state(),
          .tenure = tenure_,
          .connections = connections_,
          .epoch = shell.epoch(),
          .bytes_in = traffic.bytes_in,
          .bytes_out = traffic.bytes_out,
          .retransmits = traffic.retransmits};
}

}  // namespace isof
