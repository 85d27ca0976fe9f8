-- A fixed window or a bucket is stored as its life, algo.State's Until and Used, and a
-- stamp: a letter for the algorithm and the numbers that the state was kept under.
-- The same bytes are its part of the reply.
local COUNTER, COUNTER_SIZE = '<I4I8I8c17', 37
local NO_COUNT = pack(COUNTER, 0, now, 0, string.rep('\0', 17))

--- Makes the step of an algorithm whose state is two numbers.
---@param verb integer
---@param cost number
---@param receiptLife integer
---@param stamp string
---@param adopt fun(ends: number, used: number, oldStamp: string): number, number
---@param add fun(ends: number, used: number): number, number, boolean the last says that the cost fits
---@param giveBack fun(ends: number, used: number): number, number does a Refund or a Credit
---@return Step
local function counter(verb, cost, receiptLife, stamp, adopt, add, giveBack)
  local asks, gates = verb <= CHARGE, verb <= NEED
  local spends = cost > 0 and (verb == TAKE or verb == TRY or verb == CHARGE)
  return function(k, admitted)
    local value, life, ends, used, oldStamp = held[k], 0, now, 0, stamp
    if value and #value == COUNTER_SIZE then
      life, ends, used, oldStamp = unpackBytes(COUNTER, value)
      if ends <= now or ends > MAX_TIME or used > MAX_USED or oldStamp ~= stamp and byte(oldStamp) ~= byte(stamp) then
        life, ends, used, oldStamp = 0, now, 0, stamp
      end
    end
    local changed = oldStamp ~= stamp
    if changed then
      ends, used = adopt(ends, used, oldStamp)
    end

    local allowed, endsAfter, usedAfter = true, ends, used
    if asks then
      endsAfter, usedAfter, allowed = add(ends, used)
    end
    if admitted == nil then
      return allowed
    end

    admitted = admitted and (allowed or not gates)
    if admitted and spends and (allowed or verb == CHARGE) then
      ends, used, changed = endsAfter, usedAfter, true
      if life == 0 then
        life = newLife()
      end
    elseif admitted and verb == RESET then
      ends, changed = now, true
    elseif admitted and life ~= 0 and (verb == CREDIT or verb == REFUND and receiptLife == life) then
      ends, used = giveBack(ends, used)
      changed = true
    end

    if ends <= now then
      value = NO_COUNT
    elseif changed then
      value = pack(COUNTER, life, ends, used, stamp)
    end
    if changed and verb ~= PEEK then
      held[k], unsaved[k] = value, ends
    end
    parts[partCount + 1], parts[partCount + 2], partCount = allowed and YES or NO, value, partCount + 2
    return admitted
  end
end
