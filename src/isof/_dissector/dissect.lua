-- LIMIT, OPCODE, OPCODE_NAMES, LAYOUTS and BODIES come before this, from the wire definition.
-- Wireshark's versions have Lua 5.1 to 5.4, so this uses no bit operator and no `//`.

local isof = Proto("isof", "ISOF iRDMA and iDMA")
local on_ethernet = Proto("isof_ethernet", "ISOF on Ethernet")

local BTH, ROUTING_HEADER = LAYOUTS.Bth, LAYOUTS.RoutingHeader
local NUMBER_AT = BTH.size + LAYOUTS.Reth.size
local HEADER_BYTES = NUMBER_AT + 8
local LENGTH_BYTES = 2

-- What the Info column shows of a frame, where it has them.
local SUMMARY = {
  "refusal", "syndrome", "msn", "sequence", "address", "length", "protocol", "mode", "slot",
}

local function declare(layout, field)
  local filter = "isof." .. layout.prefix .. "." .. field.name
  if field.bits > 64 then return ProtoField.bytes(filter, field.name) end
  local radix = field.is_hex and base.HEX or base.DEC
  if field.bits > 32 then return ProtoField.uint64(filter, field.name, radix) end
  local mask = nil
  if field.bits < 8 then mask = math.floor((2 ^ field.bits - 1) * field.scale) end
  return ProtoField["uint" .. 8 * field.size](filter, field.name, radix, field.names, mask)
end

local FIELDS = {
  number = ProtoField.uint64("isof.number", "Packet number"),
  data = ProtoField.bytes("isof.data", "Data"),
  ciphertext = ProtoField.bytes("isof.ciphertext", "Sealed payload"),
  bitmap = ProtoField.uint32("isof.bitmap", "Bitmap word", base.HEX),
  value = ProtoField.uint32("isof.value", "Value", base.HEX),
  after_msn = ProtoField.uint32("isof.after_msn", "Early read, after the commands below"),
  tag = ProtoField.bytes("isof.tag", "Tag"),
  crc = ProtoField.uint32("isof.crc", "CRC", base.HEX),
  mac = ProtoField.bytes("isof.mac", "MAC"),
  filler = ProtoField.bytes("isof.filler", "Filler"),
}
local WORDS = {
  [OPCODE.ACK] = FIELDS.bitmap, [OPCODE.REPLY] = FIELDS.value, [OPCODE.READ] = FIELDS.after_msn,
}

local declared = {}
for _, field in pairs(FIELDS) do table.insert(declared, field) end
for _, layout in pairs(LAYOUTS) do
  layout.by_name = {}
  for _, field in ipairs(layout.fields) do
    field.at = math.floor(field.offset / 8)
    field.size = math.ceil(field.bits / 8)
    field.scale = 2 ^ (8 * field.size - field.offset % 8 - field.bits)
    field.declared = declare(layout, field)
    layout.by_name[field.name] = field
    table.insert(declared, field.declared)
  end
end
isof.fields = declared

local length_field = ProtoField.uint16("isof_ethernet.length", "Length")
on_ethernet.fields = {length_field}

local malformed = ProtoExpert.new(
  "isof.malformed", "Not a whole ISOF frame", expert.group.MALFORMED, expert.severity.ERROR)
isof.experts = {malformed}

local function read(tvb, at, layout, name)
  local field = layout.by_name[name]
  return tvb(at + field.at, field.size):bitfield(field.offset % 8, field.bits)
end

-- A capture may keep only the start of each packet.
local function add(tree, field, tvb, at, size)
  if size > 0 and at + size <= tvb:len() then tree:add(field, tvb(at, size)) end
end

local function add_record(tree, layout, tvb, at)
  if at + layout.size > tvb:len() then return end
  local branch = tree:add(tvb(at, layout.size), layout.title)
  for _, field in ipairs(layout.fields) do
    branch:add(field.declared, tvb(at + field.at, field.size))
  end
end

local function is_handshake(opcode) return opcode >= OPCODE.HELLO end

local function trailer_bytes(tvb, at)
  return read(tvb, at, BTH, "sealed") == 1 and LIMIT.TAG_BYTES or LIMIT.CRC_BYTES
end

local function routing_bytes(tvb, at)
  return at < tvb:len() and tvb(at, 1):uint() == OPCODE.ROUTED and ROUTING_HEADER.size or 0
end

local function is_frame(tvb, at, size)
  if size % 4 ~= 0 or size < HEADER_BYTES or at + HEADER_BYTES > tvb:len() then return false end
  local opcode = read(tvb, at, BTH, "opcode")
  if not BODIES[opcode] or read(tvb, at, BTH, "header_version") ~= 0 then return false end
  if is_handshake(opcode) then return size >= BTH.size + BODIES[opcode].size end
  local payload = size - HEADER_BYTES - read(tvb, at, BTH, "pad") - trailer_bytes(tvb, at)
  if opcode == OPCODE.WRITE then
    return payload == read(tvb, at + BTH.size, LAYOUTS.Reth, "length")
  end
  return payload >= 0
end

-- With segmentation offload, a capture has several frames in one datagram, all but the last of one
-- size. Frames don't state their size, so it is the distance to the next packet number.
local function segment_bytes(tvb)
  local at = routing_bytes(tvb, 0)
  if at + HEADER_BYTES > tvb:len() or is_handshake(read(tvb, at, BTH, "opcode")) then
    return tvb:reported_len()
  end
  local next_number = (tvb(at + NUMBER_AT, 8):uint64() + 1):encode(false)
  local connection = read(tvb, at, BTH, "connection")
  local bytes, found = tvb:raw(), at + NUMBER_AT + HEADER_BYTES
  while true do
    found = bytes:find(next_number, found + 1, true)
    if not found then return tvb:reported_len() end
    local size = found - 1 - NUMBER_AT - at
    if read(tvb, at + size, BTH, "connection") == connection and is_frame(tvb, at, size - at) then
      return size
    end
  end
end

local function add_handshake_end(tree, opcode, tvb, at, stop)
  if opcode == OPCODE.CONNECT or opcode == OPCODE.ACCEPT then
    return add(tree, FIELDS.mac, tvb, at, stop - at)
  end
  if opcode == OPCODE.NOTICE then
    add_record(tree, LAYOUTS.Route, tvb, at)
    at = at + LAYOUTS.Route.size
  end
  add(tree, FIELDS.filler, tvb, at, stop - at)
end

local function add_plain_payload(tree, opcode, tvb, at, size)
  if opcode == OPCODE.COMMAND then
    local step = LAYOUTS.Step
    for each = at, at + size - step.size, step.size do add_record(tree, step, tvb, each) end
  elseif opcode == OPCODE.EVENT and size >= LAYOUTS.EventCounters.size then
    add_record(tree, LAYOUTS.EventCounters, tvb, at)
  elseif WORDS[opcode] then
    for each = at, at + size - 4, 4 do add(tree, WORDS[opcode], tvb, each, 4) end
  else
    add(tree, FIELDS.data, tvb, at, size)
  end
end

local function add_connection_end(tree, opcode, tvb, at, stop)
  add(tree, FIELDS.number, tvb, at + NUMBER_AT, 8)
  local payload_at, trailer_at = at + HEADER_BYTES, stop - trailer_bytes(tvb, at)
  if read(tvb, at, BTH, "sealed") == 1 then
    add(tree, FIELDS.ciphertext, tvb, payload_at, trailer_at - payload_at)
    add(tree, FIELDS.tag, tvb, trailer_at, LIMIT.TAG_BYTES)
  else
    local size = trailer_at - payload_at - read(tvb, at, BTH, "pad")
    add_plain_payload(tree, opcode, tvb, payload_at, size)
    add(tree, FIELDS.crc, tvb, trailer_at, LIMIT.CRC_BYTES)
  end
end

local function summary(opcode, tvb, at)
  local body, words = BODIES[opcode], {OPCODE_NAMES[opcode]}
  -- InfiniBand's own opcodes are those of transfers.
  if opcode < OPCODE.COMMAND then table.insert(words, "psn=" .. read(tvb, at, BTH, "psn")) end
  for _, name in ipairs(SUMMARY) do
    local field = body.by_name[name]
    if field and at + BTH.size + body.size <= tvb:len() then
      local range = tvb(at + BTH.size + field.at, field.size)
      local text = field.is_hex and "0x" .. range:uint64():tohex():gsub("^0+(.)", "%1")
        or field.names and field.names[range:uint()] or range:uint()
      table.insert(words, name .. "=" .. text)
    end
  end
  return table.concat(words, " ")
end

-- Returns the texts of the Protocol and Info columns.
local function add_frame(parent, tvb, start, stop)
  local tree = parent:add(isof, tvb(start, math.min(stop, tvb:len()) - start))
  local at, way = start + routing_bytes(tvb, start), ""
  if at + HEADER_BYTES > tvb:len() and stop > tvb:len() then return "ISOF", "Cut short" end
  if not is_frame(tvb, at, stop - at) then
    tree:add_proto_expert_info(malformed)
    return "ISOF", "Malformed"
  end
  if at > start then
    add_record(tree, ROUTING_HEADER, tvb, start)
    way = "[" .. read(tvb, start, ROUTING_HEADER, "source_id") .. " > "
      .. read(tvb, start, ROUTING_HEADER, "destination_id") .. "] "
  end
  local opcode, protocol = read(tvb, at, BTH, "opcode"), "ISOF"
  add_record(tree, BTH, tvb, at)
  add_record(tree, BODIES[opcode], tvb, at + BTH.size)
  if is_handshake(opcode) then
    add_handshake_end(tree, opcode, tvb, at + BTH.size + BODIES[opcode].size, stop)
  else
    add_connection_end(tree, opcode, tvb, at, stop)
    protocol = read(tvb, at, BTH, "idma") == 1 and "iDMA" or "iRDMA"
  end
  return protocol, way .. summary(opcode, tvb, at)
end

local function add_datagram(tvb, pinfo, tree)
  if tvb:len() == 0 then return 0 end
  local size, whole = segment_bytes(tvb), tvb:reported_len()
  local protocol, info = add_frame(tree, tvb, 0, size)
  for start = size, tvb:len() - 1, size do
    add_frame(tree, tvb, start, math.min(start + size, whole))
  end
  if size < whole then info = info .. ", and " .. math.ceil(whole / size) - 1 .. " more" end
  pinfo.cols.protocol:set(protocol)
  pinfo.cols.info:set(info)
  return tvb:len()
end

isof.dissector = add_datagram

function on_ethernet.dissector(tvb, pinfo, tree)
  if tvb:len() <= LENGTH_BYTES then return 0 end
  local length = tvb(0, LENGTH_BYTES)
  local header = tree:add(on_ethernet, length)
  header:add(length_field, length)
  local stop = LENGTH_BYTES + length:uint()
  if stop == LENGTH_BYTES or stop > tvb:reported_len() then
    header:add_proto_expert_info(malformed)
    return tvb:len()
  end
  local protocol, info = add_frame(tree, tvb, LENGTH_BYTES, stop)
  pinfo.cols.protocol:set(protocol)
  pinfo.cols.info:set(info)
  return tvb:len()
end

local function try_datagram(tvb, pinfo, tree)
  local at = routing_bytes(tvb, 0)
  if not is_frame(tvb, at, segment_bytes(tvb) - at)
    or read(tvb, at, BTH, "partition") ~= LIMIT.DEFAULT_PARTITION then
    return false
  end
  add_datagram(tvb, pinfo, tree)
  return true
end

DissectorTable.get("udp.port"):add(LIMIT.DEFAULT_PORT, isof)
DissectorTable.get("ethertype"):add(LIMIT.ETHER_TYPE, on_ethernet)
isof:register_heuristic("udp", try_datagram)
