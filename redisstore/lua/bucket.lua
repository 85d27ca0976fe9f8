-- A bucket's times are pairs: microseconds, less some ticks. REFILL is the cost's time.
local PER_MICRO, FULL, FULL_TICKS, REFILL, REFILL_TICKS = 9, 10, 11, 12, 13

--- Reads a step on a token bucket.
---@param text string
---@return Step
local function bucket(text)
  local verb, cost, receiptLife, stamp, perMicro, full, fullTicks, refill, refillTicks, receiptStart =
    unpackBytes('<xBdIc17ddddd', text)

  local function add(step, ends, ticks)
    ends, ticks = ends + step[REFILL], ticks + step[REFILL_TICKS]
    if ticks >= step[PER_MICRO] then
      ends, ticks = ends - 1, ticks - step[PER_MICRO]
    end
    if ends >= MAX_TIME then
      ends, ticks = MAX_TIME, 0
    end
    local wait = ends - now - step[FULL]
    return ends, ticks, wait < 0 or wait == 0 and ticks >= step[FULL_TICKS]
  end

  local function adopt(step, ends, ticks, oldStamp)
    --- Returns the quotient and remainder of (a*b + c) / d, or (MAX_TIME, 0) from there
    --- up. Doubles cannot hold the product, so it is built a bit of a at a time, modulo d.
    local function mulAddDiv(a, b, c, d)
      local quotient, rest = 0, 0
      local function plus(n)
        local part = math.fmod(n, d)
        quotient, rest = quotient + (n - part) / d, rest + part
        if rest >= d then
          quotient, rest = quotient + 1, rest - d
        end
      end
      for power = select(2, math.frexp(a)) - 1, 0, -1 do
        quotient = 2 * quotient
        plus(rest)
        if a >= 2 ^ power then
          a = a - 2 ^ power
          plus(b)
        end
      end
      plus(c)
      if quotient < MAX_TIME then
        return quotient, rest
      end
      return MAX_TIME, 0
    end

    local oldPerMicro, oldPerToken = unpackBytes('<xI8I8', oldStamp)
    local newPerMicro, newPerToken = unpackBytes('<xI8I8', step[STAMP])
    local tokens, oldTicks = mulAddDiv(ends - now - 1, oldPerMicro, oldPerMicro - ticks, oldPerToken)
    local newTicks = mulAddDiv(oldTicks, newPerToken, oldPerToken - 1, oldPerToken)
    local owed, over = mulAddDiv(tokens, newPerToken, newTicks, newPerMicro)
    if over > 0 then
      owed, over = owed + 1, newPerMicro - over
    end
    if now + owed < MAX_TIME then
      return now + owed, over
    end
    return MAX_TIME, 0
  end

  local giveBack = verb > CHARGE and function(_, ends, ticks)
    local back, backTicks = refill, refillTicks
    if verb == REFUND then
      local receiptAt, slack = unpackBytes('<dd', text, receiptStart)
      local owed = receiptAt - now
      if owed <= 0 then
        return ends, ticks
      elseif owed < refill or owed == refill and slack >= refillTicks then
        back, backTicks = owed, slack
      end
    end
    if ticks < backTicks then
      return ends - back + 1, ticks - backTicks + perMicro
    end
    return ends - back, ticks - backTicks
  end

  return { counter, verb, cost, receiptLife, stamp, add, adopt, giveBack, perMicro, full, fullTicks, refill, refillTicks }
end
