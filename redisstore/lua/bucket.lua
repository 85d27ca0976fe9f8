-- A bucket's times are pairs: microseconds, less some ticks. REFILL is the cost's time.
local PER_MICRO, FULL, FULL_TICKS, REFILL, REFILL_TICKS = 10, 11, 12, 13, 14

--- Reads a step on a token bucket.
---@param text string
---@return Step
local function bucket(text)
  local verb, cost, receiptGeneration, stamp, window, perMicro, full, fullTicks, refill, refillTicks, receiptStart =
    unpackBytes('<xBdIc17dddddd', text)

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
    local debt, over = mulAddDiv(tokens, newPerToken, newTicks, newPerMicro)
    if over > 0 then
      debt, over = debt + 1, newPerMicro - over
    end
    if now + debt < MAX_TIME then
      return now + debt, over
    end
    return MAX_TIME, 0
  end

  local giveBack = verb > CHARGE and function(_, ends, ticks, key)
    local function after(micros, less, otherMicros, otherLess)
      return micros > otherMicros or micros == otherMicros and less < otherLess
    end

    local function addCut(cuts, cut)
      cuts[#cuts + 1] = cut
      if #cuts > MAX_CUTS then
        local best, least, newer = 1, math.huge, 1
        for i = #cuts - 1, 1, -1 do
          local share = (cuts[i][3] + cuts[i + 1][3]) / newer
          if share < least then
            best, least = i, share
          end
          newer = newer + cuts[i + 1][3]
        end
        local a, b = cuts[best], table.remove(cuts, best + 1)
        cuts[best] = { math.max(a[1], b[1]), math.min(a[2], b[2]), math.min(a[3] + b[3], MAX_TIME) }
      end
    end

    local back, backTicks = refill, refillTicks
    if verb == REFUND then
      local promised, promisedTicks, made = unpackBytes('<ddd', text, receiptStart)
      local last, lastTicks = promised, promisedTicks
      local annex = loadAnnex(key) or { cuts = {}, cutsEnd = 0, counts = {}, countsEnd = 0 }
      for _, cut in ipairs(annex.cuts) do
        if cut[1] >= made and last > cut[2] then
          last = math.max(last - cut[3], cut[2])
        end
      end
      if after(made + refill, refillTicks, last, lastTicks) then
        last, lastTicks = made + refill, refillTicks
      end
      if after(last, lastTicks, promised, promisedTicks) then
        last, lastTicks = promised, promisedTicks
      end
      if after(last, lastTicks, ends, ticks) then
        last, lastTicks = ends, ticks
      end
      if last <= now then
        return ends, ticks
      elseif not after(last - now, lastTicks, refill, refillTicks) then
        back, backTicks = last - now, lastTicks
      end
      if back > 0 and (last ~= ends or lastTicks ~= ticks) then
        addCut(annex.cuts, { now, last - back - (lastTicks > backTicks and 1 or 0), back })
        annex.cutsEnd = math.max(annex.cutsEnd, ends)
        if not saveAnnex(key, annex) then -- without the cut, other receipts would give back too much
          return ends, ticks
        end
      end
    end
    if ticks < backTicks then
      return ends - back + 1, ticks - backTicks + perMicro
    end
    return ends - back, ticks - backTicks
  end

  return { counter, verb, cost, receiptGeneration, stamp, add, adopt, giveBack, window, perMicro, full, fullTicks, refill, refillTicks }
end
