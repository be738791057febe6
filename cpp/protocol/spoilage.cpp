#include "protocol/spoilage.hpp"

#include <algorithm>

namespace isof {

using Kind = Request::Kind;

void Spoilage::add(const Request& failed, const Cause& cause) {
  for (const Range& range : failed.outputs) put({range, cause});
  if (failed.kind == Kind::kWrite && failed.region == Region::kMemory) put({failed.range, cause});
}

void Spoilage::merge(const Spoilage& other) {
  for (const Entry& entry : other.entries_) put(entry);
}

void Spoilage::put(const Entry& entry) {
  remove(entry.range);
  entries_.push_back(entry);
}

void Spoilage::forget(OperationId cause) {
  std::erase_if(entries_, [&](const Entry& entry) { return entry.cause.operation == cause; });
}

void Spoilage::remove(const Range& range) {
  std::vector<Entry> rest;
  for (const auto& [held, cause] : entries_) {
    if (!held.overlaps(range)) {
      rest.push_back({held, cause});
      continue;
    }
    if (held.address < range.address) {
      rest.push_back({{held.address, range.address - held.address}, cause});
    }
    if (held.end() > range.end()) rest.push_back({{range.end(), held.end() - range.end()}, cause});
  }
  entries_ = std::move(rest);
}

std::optional<Spoilage::Cause> Spoilage::screen(const Operation& operation) {
  const Request& request = operation.request;
  if (entries_.empty() || request.region != Region::kMemory) return std::nullopt;
  for (const Entry& entry : entries_) {
    const auto is_spoiled = [&](const Range& range) { return range.overlaps(entry.range); };
    if ((request.kind == Kind::kRead && is_spoiled(request.range)) ||
        std::ranges::any_of(request.inputs, is_spoiled)) {
      const Cause cause = entry.cause;
      add(request, {operation.id, cause.failure});
      return cause;
    }
  }
  if (request.kind == Kind::kWrite) remove(request.range);
  for (const Range& range : request.outputs) remove(range);
  return std::nullopt;
}

}  // namespace isof
