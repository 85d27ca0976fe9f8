--- Returns the end of the calendar month in UTC. It counts years from March, which
--- puts the leap day last, in eras of 400 years.
---@return number
local function monthEnd()
  local floor, DAY = math.floor, 86400e6
  local today = floor(now / DAY)
  local dayOfEra = (today + 719468) % 146097
  local year = floor((dayOfEra - floor(dayOfEra / 1460) + floor(dayOfEra / 36524) - floor(dayOfEra / 146096)) / 365)
  local function yearStart(y)
    return 365 * y + floor(y / 4) - floor(y / 100) + floor(y / 400)
  end
  local month = floor((5 * (dayOfEra - yearStart(year)) + 2) / 153)
  local nextMonth = math.min(yearStart(year) + floor((153 * (month + 1) + 2) / 5), yearStart(year + 1))
  return (today + nextMonth - dayOfEra) * DAY
end

--- Makes a step on a fixed window. A window of 0 is the calendar month.
---@param text string
---@return Step
local function fixed(text)
  local verb, cost, receiptLife, window, limit = unpackBytes('<xBI8I4I8I8', text)
  local windowEnd = window == 0 and monthEnd() or now - now % window + window

  local function adopt(_, used)
    return windowEnd, used
  end
  local function add(ends, used)
    used = used + cost
    return ends > now and ends or windowEnd, used < MAX_USED and used or MAX_USED, used <= limit
  end
  local function credit(ends, used)
    return used > cost and ends or now, used - cost
  end
  return counter(verb, cost, receiptLife, pack('<c1I8I8', 'F', window, 0), adopt, add, credit)
end
