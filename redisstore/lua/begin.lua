-- One call decides many batches, each atomically. script.go joins the files of this
-- folder; call.go writes the input and reads the output. The algorithms are twins of
-- package algo's, under the same names.
--
-- KEYS     the counters and records, then the logs
-- ARGV[1]  a header, then the batches
-- ARGV[n]  the steps that the batches refer to: a rule, a verb and a cost each
--
-- Redis runs all of this on every call, and each function and captured variable is an
-- allocation. So what is seldom needed is defined where it is used.

local MAX_USED, MAX_TIME = 2 ^ 40 - 1, 2 ^ 52 - 1
local SLIDING, FIXED, BUCKET = 0, 1, 2
local TAKE, NEED, TRY, PEEK, CHARGE, REFUND, CREDIT, RESET, RENEW = 0, 1, 2, 3, 4, 5, 6, 7, 8
local GET, SWAP = 9, 11

--- A step is a list that starts with these. Its RUN works on the key at a place in KEYS.
--- Without `admitted`, that only returns whether the step is allowed. With it, the step
--- takes effect if its batch is admitted and it is no failed gate, adds its part to the
--- reply, and returns whether the batch is still admitted.
---@alias Step { [1]: fun(step: Step, k: integer, admitted: boolean?): boolean, [2]: integer }
local RUN, VERB = 1, 2

local pack, unpackBytes = struct.pack, struct.unpack

--- A key that stops being empty gets the generation firstGeneration + #parts.
local plainKeys, firstGeneration, testTime, programStart = unpackBytes('<HId', ARGV[1])

--- A state that ends at t expires at Redis's second (t + expiryShift) / 1e6.
local time = redis.call('TIME')
local now, expiryShift = time[1] * 1e6 + time[2], 999999
if testTime > 0 then
  now, expiryShift = testTime, now - testTime + 3600e6
end

--- The keys' values, by place in KEYS, and for each that is yet to be written, when its
--- state ends. However many steps use a counter, it is read once and written once.
---@type table<integer, string|false>, table<integer, number>
local held, unsaved = plainKeys > 0 and redis.call('MGET', unpack(KEYS, 1, plainKeys)) or {}, {}

--- The reply: the time, the steps' parts, and the records found. The nils reserve room.
---@type string[], string
local parts, records = { pack('<I8', now), nil, nil, nil }, ''

---@type table<number, string>
local decimals = {}

--- Returns a number's whole part as text, which is dear enough to do only once.
---@param n number
---@return string
local function decimal(n)
  n = n - n % 1
  local text = decimals[n]
  if not text then
    text = string.format('%d', n)
    decimals[n] = text
  end
  return text
end
