#include "protocol/admin_console.hpp"

namespace isof {

uint8_t* AdminConsole::locate(Region region, Access, const Range& range, bool) {
  return region == Region::kRoutes ? locate_in(routes_, range) : nullptr;
}

Syndrome AdminConsole::read_register(uint32_t offset, uint32_t& value) {
  switch (AdminRegister(offset)) {
    case AdminRegister::kVirtualId:
      value = router_.own_id();
      return Syndrome::kOk;
    case AdminRegister::kForwarded:
      value = uint32_t(router_.forwarded);
      return Syndrome::kOk;
    case AdminRegister::kNotForwarded:
      value = uint32_t(router_.not_forwarded);
      return Syndrome::kOk;
    default:
      return Syndrome::kBadRegister;
  }
}

Syndrome AdminConsole::write_register(uint32_t offset, uint32_t value) {
  if (AdminRegister(offset) == AdminRegister::kVirtualId) {
    virtual_id_ = value;
    return Syndrome::kOk;
  }
  if (AdminRegister(offset) != AdminRegister::kApplyRoutes) return Syndrome::kBadRegister;
  if (value > kMaxRoutes || (value > 0 && virtual_id_ == 0)) return Syndrome::kBadParameters;
  std::vector<Route> routes;
  for (size_t i = 0; i < value; ++i) routes.push_back(Route::load(&routes_[i * Route::kBytes]));
  router_.configure(virtual_id_, routes);
  return Syndrome::kOk;
}

}  // namespace isof
