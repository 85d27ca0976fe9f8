-- A log is one string: its entries, oldest first, then a trailer. An entry is a time and
-- the running sum of the costs before it, so bisection finds both what has expired and
-- when a cost will fit. A decision reads the string's end, and overwrites the trailer
-- with its hit and a new trailer. Expired entries stay until they are worth a rewrite.
--
-- The trailer: the letter L, the generation, the window, the place of the oldest live entry,
-- the number of entries, a copy of that oldest entry, the running sum, and the time
-- that the key's TTL covers.
local ENTRY, ENTRY_SIZE, TRAILER_SIZE, LOG_LETTER, SUM_WRAP = '<I7I6', 13, 42, 76, 2 ^ 48
local NEWEST_AND_TRAILER, LOG_END = '<I7I6BII7HHI7I6I6I7', '<c0I7I6BII7HHI7I6I6I7'
local LOG_STAMP = '<c1I8I8'
local MAX_HITS, READ_SIZE, READ_FROM, BLOCK = 1024, 107, '-107', 8

--- Reads a step on a sliding log.
---@param text string
---@return Step
local function sliding(text)
  local verb, cost, receiptGeneration, window, limit, cell, receiptAt, receiptCost = unpackBytes('<xBdIddddd', text)

  -- The log at hand. Its live entries are from first up to count, and tail is its end.
  local k, tail, generation, first, count, oldest, base, newest, beforeNewest, sum, covered
  local block, blockFirst

  --- Returns the bytes of the entries from one place up to another.
  local function slice(from, to)
    local tailFirst = count - (#tail - TRAILER_SIZE) / ENTRY_SIZE
    if from >= to then
      return ''
    elseif from >= tailFirst then
      return tail:sub((from - tailFirst) * ENTRY_SIZE + 1, (to - tailFirst) * ENTRY_SIZE)
    end
    return redis.call('GETRANGE', KEYS[k], decimal(from * ENTRY_SIZE), decimal(to * ENTRY_SIZE - 1))
  end

  --- Returns an entry's time and the sum before it. In a log that someone has cut
  --- short, the newest entry stands in for those missing.
  local function entry(i)
    if not block or i < blockFirst or i >= blockFirst + BLOCK then
      block, blockFirst = slice(i, i + BLOCK < count and i + BLOCK or count), i
    end
    local offset = (i - blockFirst) * ENTRY_SIZE
    if offset + ENTRY_SIZE > #block then
      return newest, beforeNewest
    end
    return unpackBytes(ENTRY, block, offset + 1)
  end

  --- Returns the first place after the oldest with a time of at least `since` and at least
  --- `total` before it, or else count. It is usually near, so the strides start small.
  local function find(since, total)
    local low, high, stride = first + 1, count, 0
    while low < high do
      local half = (high - low - (high - low) % 2) / 2
      local i = low + (stride < half and stride or half)
      local at, before = entry(i)
      if at >= since and (before - base) % SUM_WRAP >= total then
        high = i
      else
        low, stride = i + 1, 2 * stride + 1
      end
    end
    return low
  end

  local function sameCell(earlier, later)
    local gap = later - earlier
    return gap <= 0 or gap < cell and gap <= later % cell
  end

  local function clear()
    generation, first, count, oldest, base, newest, beforeNewest, sum = 0, 0, 0, now, 0, now - window, 0, 0
  end

  --- Reads tail. Returns the log's window, unless it is no log.
  local function read()
    block = nil
    if #tail < ENTRY_SIZE + TRAILER_SIZE then -- an error has no length
      tail = ''
      return clear()
    end
    local letter, oldWindow
    newest, beforeNewest, letter, generation, oldWindow, first, count, oldest, base, sum, covered =
      unpackBytes(NEWEST_AND_TRAILER, tail, #tail - ENTRY_SIZE - TRAILER_SIZE + 1)
    if letter ~= LOG_LETTER or first >= count or newest > MAX_TIME or (sum - base) % SUM_WRAP > MAX_USED then
      return clear()
    end
    return oldWindow
  end

  local function expire(cutoff)
    if count == 0 or newest <= cutoff then
      clear()
    elseif oldest <= cutoff then
      first = find(cutoff + 1, 0)
      oldest, base = entry(first)
    end
  end

  --- Replaces the entries from one place on with others, and then the newest. A log that
  --- is short, has shrunk or is a third expired is written whole.
  local function save(from, entries)
    local ends, newCount = newest + window, from + #entries / ENTRY_SIZE + 1
    if newCount <= first then
      clear()
      held[k], unsaved[k] = '', now
    elseif count == 0 or newCount < count or #tail == count * ENTRY_SIZE + TRAILER_SIZE or 2 * first > count - first + BLOCK then
      local value = pack(LOG_END, slice(first, from) .. entries, newest, beforeNewest,
        LOG_LETTER, generation, window, 0, newCount - first, oldest, base, sum, ends)
      if #value <= READ_SIZE then
        held[k], unsaved[k] = value, ends
      else
        redis.call('SET', KEYS[k], value, 'EXAT', decimal((ends + expiryShift) / 1e6))
        held[k], unsaved[k] = value:sub(-READ_SIZE), nil
      end
      first, count = 0, newCount - first
    else
      if ends > covered then -- an eighth of a window more spares most hits this command
        covered = ends + (window - window % 8) / 8
        redis.call('EXPIREAT', KEYS[k], decimal((covered + expiryShift) / 1e6))
      end
      held[k] = pack(LOG_END, entries, newest, beforeNewest, LOG_LETTER, generation, window, first, newCount, oldest, base, sum, covered)
      redis.call('SETRANGE', KEYS[k], decimal(from * ENTRY_SIZE), held[k])
      count = newCount
    end
    tail, block = held[k], nil
  end

  local function add(total)
    local added, place = cost < MAX_USED - total and cost or MAX_USED - total, count
    if count == 0 then
      generation, newest = firstGeneration + #parts, now
    elseif added == 0 or count - first >= MAX_HITS or sameCell(newest, now) then
      place, newest = count - 1, newest > now and newest or now
      if place == first then
        oldest = newest
      end
    else
      newest, beforeNewest = now, sum
    end
    sum = (sum + added) % SUM_WRAP
    save(place, '')
  end

  --- Saves the log without the entries after a place.
  local function saveUpTo(last)
    if last >= first then
      newest, beforeNewest = entry(last)
    end
    save(last, '')
  end

  --- Reads the log, and brings it up to now and under this step's window.
  local function load()
    tail = held[k] or redis.pcall('GETRANGE', KEYS[k], READ_FROM, '-1')
    local oldWindow = read()
    held[k] = tail
    if oldWindow == window then
      return expire(now - window)
    elseif not oldWindow and not loadAnnex(KEYS[k]) then
      return
    end
    local left = oldWindow and newest + oldWindow > now and {
      stamp = pack(LOG_STAMP, 'L', oldWindow, 0),
      ends = newest + oldWindow,
      value = #tail == count * ENTRY_SIZE + TRAILER_SIZE and tail or redis.call('GETRANGE', KEYS[k], '0', '-1'),
    }
    local annex, own = changeScale(KEYS[k], pack(LOG_STAMP, 'L', window, 0), window, left or nil)
    if own then
      tail = own
      oldWindow = read()
    end
    expire(now - (oldWindow and oldWindow < window and oldWindow or window))
    if annex and verb ~= PEEK then
      saveUpTo(count - 1)
      annex.countsEnd = math.max(annex.countsEnd, newest + window)
      saveAnnex(KEYS[k], annex)
    end
  end

  local credit = verb == CREDIT and function(total)
    sum = (sum - cost) % SUM_WRAP
    saveUpTo(total > cost and find(0, total - cost) - 1 or -1)
  end

  --- Returns whether the log held the charge.
  local refund = (verb == REFUND or verb == RENEW) and function()
    local place = oldest >= receiptAt and first or find(receiptAt, 0)
    if place == count or receiptAt <= now - window then
      return false
    end
    local at, before = entry(place)
    if not sameCell(receiptAt, at) then
      return false
    end
    local has = ((place + 1 < count and select(2, entry(place + 1)) or sum) - before) % SUM_WRAP
    local taken, entries = math.min(receiptCost, has), {}
    if taken < has then
      entries[1] = pack(ENTRY, at, before)
    end
    for i = place + 1, count - 1 do
      at, before = entry(i)
      entries[#entries + 1] = pack(ENTRY, at, (before - taken) % SUM_WRAP)
    end
    sum = (sum - taken) % SUM_WRAP
    if #entries == 0 then
      saveUpTo(place - 1)
      return true
    end
    if place == first then
      oldest = unpackBytes(ENTRY, entries[1])
    end
    newest, beforeNewest = unpackBytes(ENTRY, table.remove(entries))
    save(place, table.concat(entries))
    return true
  end

  local function run(_, place, admitted)
    k = plainKeys + place
    load()
    local total = (sum - base) % SUM_WRAP
    local allowed = verb > CHARGE or total + cost <= limit
    if admitted == nil then
      return allowed
    end

    admitted = admitted and (allowed or verb > NEED)
    if admitted and verb == RENEW then
      allowed = count > 0 and receiptGeneration == generation and refund()
      total = (sum - base) % SUM_WRAP
    end
    if admitted and (verb == TAKE or verb == TRY and allowed or verb == CHARGE or verb == RENEW) and cost > 0 then
      add(total)
    elseif admitted and verb == RESET then
      saveUpTo(-1)
      redis.pcall('DEL', KEYS[k] .. ':x')
    elseif admitted and credit then
      credit(total)
    elseif admitted and verb == REFUND and count > 0 and receiptGeneration == generation then
      refund()
    end

    -- The reply has the time of the hit whose expiry makes room for store.Op.Awaited.
    total = (sum - base) % SUM_WRAP
    local excess = total - limit + ((allowed or verb > PEEK) and 1 or cost)
    local awaited = excess > 1 and count > 0 and entry(find(0, excess) - 1) or oldest
    parts[#parts + 1] = pack('<BII8I8I8', allowed and 1 or 0, generation, newest + window, total, awaited)
    return admitted
  end
  return { run, verb }
end
