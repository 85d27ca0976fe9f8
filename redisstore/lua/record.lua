--- Reads a step on a record, which is stored as the letter R, its end and its value. Its
--- part of the reply has its end after and before, and where in `records` it is.
---@param text string
---@return Step
local function record(text)
  local verb, ttl, value, oldStart = unpackBytes('<xBdHc0', text)
  local function run(_, k, admitted)
    local stored, found, ended = held[k], '', now
    if stored and #stored > 9 and #stored <= 9 + 256 then
      local letter, ends = unpackBytes('<c1I8', stored)
      if letter == 'R' and ends > now and ends <= MAX_TIME then
        found, ended = stored:sub(10), ends
      end
    end
    local allowed = verb ~= SWAP or found == text:sub(oldStart)
    if admitted == nil then
      return allowed
    end

    admitted = admitted and allowed
    local ends = ended
    if admitted and verb ~= GET then
      ends = value == '' and now or now + ttl
      held[k], unsaved[k] = pack('<c1I8c0', 'R', ends, value), ends
    end
    parts[#parts + 1] = pack('<BII8I8I8', allowed and 1 or 0, #found, ends, ended, #records)
    records = records .. found
    return admitted
  end
  return { run, verb }
end
