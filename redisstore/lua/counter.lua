-- A fixed window or a bucket is stored as its life, algo.State's Until and Used, and a
-- stamp: a letter for the algorithm and the numbers that the state was kept under.
-- A verdict and the same bytes are its part of the reply.
local COUNTER, COUNTER_SIZE = '<II8I8c17', 37

-- Its step goes on with these, then three functions of the step and the two numbers of
-- a state, which each return a new state: ADD, which also says whether the cost fits;
-- ADOPT, which also gets the old stamp; and GIVE_BACK, for a Refund or a Credit.
local COST, RECEIPT_LIFE, STAMP, ADD, ADOPT, GIVE_BACK = 3, 4, 5, 6, 7, 8

---@param step Step
---@param k integer
---@param admitted boolean?
---@return boolean
local function counter(step, k, admitted)
  local verb, stamp = step[VERB], step[STAMP]
  local value, life, ends, used, oldStamp = held[k], 0, now, 0, stamp
  if value and #value == COUNTER_SIZE then
    life, ends, used, oldStamp = unpackBytes(COUNTER, value)
    if ends <= now or ends > MAX_TIME or used > MAX_USED or oldStamp ~= stamp and oldStamp:byte() ~= stamp:byte() then
      life, ends, used, oldStamp = 0, now, 0, stamp
    end
  end
  local changed = oldStamp ~= stamp
  if changed then
    ends, used = step[ADOPT](step, ends, used, oldStamp)
  end

  local allowed, endsAfter, usedAfter = true, ends, used
  if verb <= CHARGE then
    endsAfter, usedAfter, allowed = step[ADD](step, ends, used)
  end
  if admitted == nil then
    return allowed
  end

  admitted = admitted and (allowed or verb > NEED)
  if admitted and (verb == TAKE or verb == TRY and allowed or verb == CHARGE) and step[COST] > 0 then
    life, ends, used, changed = life > 0 and life or firstLife + #parts, endsAfter, usedAfter, true
  elseif admitted and verb == RESET then
    ends, changed = now, true
  elseif admitted and life > 0 and (verb == CREDIT or verb == REFUND and step[RECEIPT_LIFE] == life) then
    ends, used = step[GIVE_BACK](step, ends, used)
    changed = true
  end

  if ends <= now then
    value = pack(COUNTER, 0, now, 0, stamp)
  elseif changed then
    value = pack(COUNTER, life, ends, used, stamp)
  end
  if changed and verb ~= PEEK then
    held[k], unsaved[k] = value, ends
  end
  local n = #parts
  parts[n + 1], parts[n + 2] = allowed and '\1' or '\0', value
  return admitted
end
