local LIMIT, WINDOW_END = 10, 11
local OFFSET, OFFSET_SIZE = '<i3I5', 8

--- Reads a step on a fixed window. A window of 0 is the calendar month. In a time zone, the
--- step ends with the zone's offsets from UTC, each with the time at which it ends, in seconds.
---@param text string
---@return Step
local function fixed(text)
  local verb, cost, receiptGeneration, stamp, window, limit, receiptEnds, offsetAt = unpackBytes('<xBdIc17ddd', text)
  if verb == REFUND and receiptEnds <= now then
    cost = 0
  end

  local wall, zoned = now, offsetAt < #text
  if zoned then
    local beyond = (#text + 1 - offsetAt) / OFFSET_SIZE
    while beyond > 1 do
      local half = (beyond - beyond % 2) / 2
      if select(2, unpackBytes(OFFSET, text, offsetAt + (half - 1) * OFFSET_SIZE)) * 1e6 <= now then
        offsetAt, beyond = offsetAt + half * OFFSET_SIZE, beyond - half
      else
        beyond = half
      end
    end
    wall = now + unpackBytes(OFFSET, text, offsetAt) * 1e6
  end

  local windowEnd = wall - wall % window + window
  if window == 0 then
    -- Years start in March, which puts the leap day last, and repeat in eras of 400.
    local floor = math.floor
    local function yearStart(year)
      return 365 * year + floor(year / 4) - floor(year / 100) + floor(year / 400)
    end
    local today = floor(wall / 86400e6)
    local day = (today + 719468) % 146097
    local year = floor((day - floor(day / 1460) + floor(day / 36524) - floor(day / 146096)) / 365)
    local month = floor((5 * (day - yearStart(year)) + 2) / 153)
    local nextMonth = math.min(yearStart(year) + floor((153 * (month + 1) + 2) / 5), yearStart(year + 1))
    windowEnd = (today + nextMonth - day) * 86400e6
  end

  local from = now
  while zoned do
    local offset, ends, nextAt = unpackBytes(OFFSET, text, offsetAt)
    if windowEnd - offset * 1e6 < ends * 1e6 or nextAt > #text then
      windowEnd, zoned = math.max(windowEnd - offset * 1e6, from), false
    end
    from, offsetAt = ends * 1e6, nextAt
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
  return { counter, verb, cost, receiptGeneration, stamp, add, adopt, credit, false, limit, windowEnd }
end
