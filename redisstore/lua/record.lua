--- Makes a step on a record, which is stored as the letter R, its end and its value.
---@param text string
---@return Step
local function record(text)
  local verb, ttl, value, oldStart = unpackBytes('<xBI8I2c0', text)
  local old = text:sub(oldStart)
  return function(k, admitted)
    local stored, found, ended = held[k], '', now
    if stored and #stored > 9 then
      local letter, ends = unpackBytes('<c1I8', stored)
      if letter == 'R' and ends > now and ends <= MAX_TIME then
        found, ended = stored:sub(10), ends
      end
    end
    local allowed = verb ~= SWAP or found == old
    if admitted == nil then
      return allowed
    end

    admitted = admitted and allowed
    local ends = ended
    if admitted and verb ~= GET then
      ends = value == '' and now or now + ttl
      held[k], unsaved[k] = pack('<c1I8c0', 'R', ends, value), ends
    end
    partCount = partCount + 1
    parts[partCount], reply[#reply + 1] = pack('<BI4I8I8', allowed and 1 or 0, 0, ends, ended), found
    return admitted
  end
end
