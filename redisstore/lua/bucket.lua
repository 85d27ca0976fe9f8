--- Returns the quotient and remainder of (a*b + c) / d, or (MAX_TIME, 0) from there up.
--- Doubles cannot hold the product, so it is built a bit of a at a time, modulo d.
---@param a number
---@param b number
---@param c number
---@param d number below 2^52, as the others are
---@return number, number
local function mulAddDiv(a, b, c, d)
  local quotient, rest = 0, 0
  local function add(n)
    local part = math.fmod(n, d)
    quotient, rest = quotient + (n - part) / d, rest + part
    if rest >= d then
      quotient, rest = quotient + 1, rest - d
    end
  end
  for power = select(2, math.frexp(a)) - 1, 0, -1 do
    quotient = 2 * quotient
    add(rest)
    if a >= 2 ^ power then
      a = a - 2 ^ power
      add(b)
    end
  end
  add(c)
  if quotient < MAX_TIME then
    return quotient, rest
  end
  return MAX_TIME, 0
end

--- Makes a step on a token bucket. Each time is a pair: microseconds, less some ticks.
---@param text string
---@return Step
local function bucket(text)
  local verb, cost, receiptLife, perMicro, perToken, full, fullTicks, refill, refillTicks, receiptAt, slack =
    unpackBytes('<xBI8I4I8I8I8I8I8I8I8I8', text)

  local function adopt(ends, ticks, oldStamp)
    local oldPerMicro, oldPerToken = unpackBytes('<xI8I8', oldStamp)
    local tokens, rest = mulAddDiv(ends - now - 1, oldPerMicro, oldPerMicro - ticks, oldPerToken)
    local owed, over = mulAddDiv(tokens, perToken, mulAddDiv(rest, perToken, oldPerToken - 1, oldPerToken), perMicro)
    if over > 0 then
      owed, over = owed + 1, perMicro - over
    end
    if now + owed < MAX_TIME then
      return now + owed, over
    end
    return MAX_TIME, 0
  end

  local function add(ends, ticks)
    ends, ticks = ends + refill, ticks + refillTicks
    if ticks >= perMicro then
      ends, ticks = ends - 1, ticks - perMicro
    end
    if ends >= MAX_TIME then
      ends, ticks = MAX_TIME, 0
    end
    return ends, ticks, ends - now - full + (ticks < fullTicks and 1 or 0) <= 0
  end

  local function giveBack(ends, ticks)
    local back, backTicks = refill, refillTicks
    if verb == REFUND then
      local owed = receiptAt - now
      if owed <= 0 then
        return ends, ticks
      elseif owed - refill + (slack < refillTicks and 1 or 0) <= 0 then
        back, backTicks = owed, slack
      end
    end
    if ticks < backTicks then
      return ends - back + 1, ticks - backTicks + perMicro
    end
    return ends - back, ticks - backTicks
  end

  return counter(verb, cost, receiptLife, pack('<c1I8I8', 'B', perMicro, perToken), adopt, add, giveBack)
end
