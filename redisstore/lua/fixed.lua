local LIMIT, WINDOW_END = 9, 10

--- Reads a step on a fixed window. A window of 0 is the calendar month in UTC.
---@param text string
---@return Step
local function fixed(text)
  local verb, cost, receiptLife, stamp, window, limit, receiptEnds = unpackBytes('<xBdIc17ddd', text)
  if verb == REFUND and receiptEnds <= now then
    cost = 0
  end

  local windowEnd = now - now % window + window
  if window == 0 then
    -- Years start in March, which puts the leap day last, and repeat in eras of 400.
    local floor = math.floor
    local function yearStart(year)
      return 365 * year + floor(year / 4) - floor(year / 100) + floor(year / 400)
    end
    local today = floor(now / 86400e6)
    local day = (today + 719468) % 146097
    local year = floor((day - floor(day / 1460) + floor(day / 36524) - floor(day / 146096)) / 365)
    local month = floor((5 * (day - yearStart(year)) + 2) / 153)
    local nextMonth = math.min(yearStart(year) + floor((153 * (month + 1) + 2) / 5), yearStart(year + 1))
    windowEnd = (today + nextMonth - day) * 86400e6
  end

  local function add(step, ends, used)
    used = used + step[COST]
    return ends > now and ends or step[WINDOW_END], used < MAX_USED and used or MAX_USED, used <= step[LIMIT]
  end
  local function adopt(step, _, used)
    return step[WINDOW_END], used
  end
  local credit = verb > CHARGE and function(step, ends, used)
    return used > step[COST] and ends or now, used - step[COST]
  end
  return { counter, verb, cost, receiptLife, stamp, add, adopt, credit, limit, windowEnd }
end
