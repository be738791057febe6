// What an admin's connection reaches: the forwarding table and its counters.
#pragma once

#include "protocol/router.hpp"
#include "protocol/slot.hpp"

namespace isof {

class AdminConsole final : public Slot {
 public:
  explicit AdminConsole(Router& router) : router_(router), virtual_id_(router.own_id()) {}

  State state() const override { return State::kLeased; }
  uint8_t* locate(Region region, Access access, const Range& range, bool is_bulk) override;
  Syndrome read_register(uint32_t offset, uint32_t& value) override;
  Syndrome write_register(uint32_t offset, uint32_t value) override;

 private:
  Router& router_;
  // Both take effect together, so that no frame meets half a table.
  uint32_t virtual_id_;
  std::vector<uint8_t> routes_ = std::vector<uint8_t>(kMaxRoutes * Route::kBytes);
};

}  // namespace isof
