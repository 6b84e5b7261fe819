-- Times a Lua twin the way `tirc bench` times a kernel. harness.py describes the arguments.
local twins = dofile((arg[0]:gsub("host.lua$", "twins.lua")))
local FORMATS = { f4 = "f", i1 = "i1", i4 = "i4", i8 = "i8", u1 = "I1", u2 = "I2" }
local BATCH = 1024

local function read_buffer(format, count, path)
  local file <close> = assert(io.open(path, "rb"))
  local buffer = {}
  for first = 1, count, BATCH do
    local length = math.min(BATCH, count - first + 1)
    local batch = format:rep(length)
    table.move({ batch:unpack(file:read(batch:packsize())) }, 1, length, first, buffer)
  end
  return buffer
end

local function write_buffer(format, buffer, path)
  local file <close> = assert(io.open(path, "wb"))
  for first = 1, #buffer, BATCH do
    local last = math.min(first + BATCH - 1, #buffer)
    assert(file:write(format:rep(last - first + 1):pack(table.unpack(buffer, first, last))))
  end
end

local arguments, result, result_format = {}, nil, nil
for i = 5, #arg do
  local type, number, path = arg[i]:match("^(..):([^:]+):?(.*)$")
  local value = tonumber(number)
  if path ~= "" then
    value = read_buffer(FORMATS[type], value, path)
    result, result_format = value, FORMATS[type]
  end
  arguments[#arguments + 1] = value
end

local kernel, least = twins[arg[1]], math.huge
local initial = arg[3] == "inout" and table.move(result, 1, #result, 1, {}) or {}
collectgarbage()
for _ = 1, tonumber(arg[2]) do
  table.move(initial, 1, #initial, 1, result)
  local start = os.clock()
  kernel(table.unpack(arguments))
  least = math.min(least, os.clock() - start)
end
write_buffer(result_format, result, arg[4])
print(least)
