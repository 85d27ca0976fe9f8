-- A fixed window or a bucket is stored as its generation, algo.State's Until and Used, and a
-- stamp: a letter for the algorithm and the numbers that the state was kept under.
-- A verdict and the same bytes are its part of the reply.
local COUNTER, COUNTER_SIZE = '<II8I8c17', 37

-- Its step goes on with these, among them three functions of the step and the two numbers
-- of a state, which each return a new state: ADD, which also says whether the cost fits;
-- ADOPT, which also gets the old stamp; and GIVE_BACK, for a Refund or a Credit, which also
-- gets the key. TIER is a bucket's window, and false for a fixed window.
local COST, RECEIPT_GENERATION, STAMP, ADD, ADOPT, GIVE_BACK, TIER = 3, 4, 5, 6, 7, 8, 9

---@param step Step
---@param k integer
---@param admitted boolean?
---@return boolean
local function counter(step, k, admitted)
  local verb, stamp = step[VERB], step[STAMP]
  local value, generation, ends, used, oldStamp = held[k], 0, now, 0, nil
  if value and #value == COUNTER_SIZE then
    generation, ends, used, oldStamp = unpackBytes(COUNTER, value)
    if ends <= now or ends > MAX_TIME or used > MAX_USED or oldStamp ~= stamp and oldStamp:byte() ~= stamp:byte() then
      generation, ends, used = 0, now, 0
    end
  end

  if oldStamp ~= stamp and (ends > now or loadAnnex(KEYS[k])) then
    local tier = step[TIER]
    local annex, own, leftWindow =
      changeScale(KEYS[k], stamp, tier or 0, ends > now and { stamp = oldStamp, ends = ends, value = value } or nil)
    if annex then
      if ends > now then
        ends, used = step[ADOPT](step, ends, used, oldStamp)
      end
      if own then
        local ownGeneration, ownEnds, ownUsed = 0, now, 0
        if #own == COUNTER_SIZE then
          ownGeneration, ownEnds, ownUsed = unpackBytes(COUNTER, own)
        end
        -- Buckets of one window are tiers of one limit, so what was spent under either counts.
        if leftWindow ~= tier or ownEnds > ends or ownEnds == ends and ownUsed < used then
          generation, ends, used = ownGeneration, ownEnds, ownUsed
        end
      end
      if ends <= now then
        generation, ends, used = 0, now, 0
      elseif tier then
        annex.cuts, annex.cutsEnd = { { now, 0, MAX_TIME } }, math.max(annex.cutsEnd, annex.countsEnd, ends)
      end
      value, annex.countsEnd = pack(COUNTER, generation, ends, used, stamp), math.max(annex.countsEnd, ends)
      if verb ~= PEEK then
        held[k], unsaved[k] = value, ends
        saveAnnex(KEYS[k], annex)
      end
    end
  end

  local allowed, endsAfter, usedAfter = true, ends, used
  if verb <= CHARGE then
    endsAfter, usedAfter, allowed = step[ADD](step, ends, used)
  end
  if admitted == nil then
    return allowed
  end

  admitted = admitted and (allowed or verb > NEED)
  local changed = false
  if admitted and (verb == TAKE or verb == TRY and allowed or verb == CHARGE) and step[COST] > 0 then
    generation, ends, used, changed = generation > 0 and generation or firstGeneration + #parts, endsAfter, usedAfter, true
  elseif admitted and verb == RESET then
    ends, changed = now, true
    redis.pcall('DEL', KEYS[k] .. ':x')
  elseif admitted and generation > 0 and (verb == CREDIT or verb == REFUND and step[RECEIPT_GENERATION] == generation) then
    ends, used = step[GIVE_BACK](step, ends, used, KEYS[k])
    changed = true
  end

  if ends <= now then
    value = pack(COUNTER, 0, now, 0, stamp)
  elseif changed then
    value = pack(COUNTER, generation, ends, used, stamp)
  end
  if changed then
    held[k], unsaved[k] = value, ends
  end
  local n = #parts
  parts[n + 1], parts[n + 2] = allowed and '\1' or '\0', value
  return admitted
end
