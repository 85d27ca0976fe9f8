-- One call decides many batches, each atomically. The files of this folder are joined
-- into one script, in the order that script.go gives; call.go writes its input and reads
-- its output. The algorithms are twins of package algo's, under the same names.
--
-- KEYS     the counters and records, then the logs
-- ARGV[1]  a header, then the batches
-- ARGV[2…] the steps that the batches refer to: a rule, a verb and a cost each

local call, pack, unpackBytes, byte = redis.call, struct.pack, struct.unpack, string.byte
local KEYS, ARGV = KEYS, ARGV

local MAX_USED, MAX_TIME = 2 ^ 40 - 1, 2 ^ 52 - 1
local TAKE, NEED, TRY, PEEK, CHARGE, REFUND, CREDIT, RESET, GET, SWAP = 0, 1, 2, 3, 4, 5, 6, 7, 8, 10
local YES, NO = '\1', '\0'

local program = ARGV[1]
local plainKeys, lastLife, testTime, programStart = unpackBytes('<I2I4I8', program)

local time = call('TIME')
local now, expiryShift = time[1] * 1e6 + time[2], 0
if testTime > 0 then
  now, expiryShift = testTime, time[1] + 3600 - math.floor(testTime / 1e6)
end

--- The keys' values, by place in KEYS. Each key is read once and written once a call.
---@type table<integer, string|false>
local held = plainKeys > 0 and call('MGET', unpack(KEYS, 1, plainKeys)) or {}
--- For each changed key, when its state ends. One that has ended is deleted.
---@type table<integer, number>
local unsaved = {}
--- The reply: its first item joins the parts, and the others are the records found.
---@type string[], integer, string[]
local parts, partCount, reply = {}, 0, { '' }

---@type table<number, string>
local decimals = {}

--- Writing a number as text costs more than the rest of a decision, so it is done once.
---@param n number
---@return string
local function decimal(n)
  local text = decimals[n]
  if not text then
    text = string.format('%d', n)
    decimals[n] = text
  end
  return text
end

--- Returns Redis's first whole second at which a state has ended.
---@param ends number
---@return string
local function expiry(ends)
  return decimal((ends + -ends % 1e6) / 1e6 + expiryShift)
end

---@return integer life a nonzero stamp for a key that stops being empty
local function newLife()
  lastLife = lastLife % 0xFFFFFFFF + 1
  return lastLife
end

--- A step works on the key at a place in KEYS. Without `admitted` it only returns whether
--- it is allowed. With it, it takes effect if its batch is admitted and it is no failed
--- gate, adds its result to the reply, and returns whether the batch is still admitted.
---@alias Step fun(k: integer, admitted: boolean?): boolean
