-- A key's annex is what few keys need beyond their value: their counts under other scales,
-- and a bucket's cuts. Its twin is annex.go in package memory. It is kept under the key's
-- name and ":x", which is in the same slot, so that the value stays as version 1 has it.
-- A slot that is being moved may refuse the name, and the key then does without.
--
-- Stored, it is the letter X, when the cuts and the counts end, the number of cuts, the cuts,
-- and then the counts: each a stamp, a window, an end, and the key's value or nothing.
-- The count of the scale in force has the end 0.
local ANNEX_HEAD, CUT, COUNT, MAX_CUTS, MAX_COUNTS = '<c1I7I7B', '<I7I7I7', '<c17I7I7Ic0', 16, 8

---@alias Count { stamp: string, window: number, ends: number, value: string }
---@alias Annex { cuts: number[][], cutsEnd: number, counts: Count[], countsEnd: number }

--- The keys that have been found to have no annex. A gate runs twice, and need not look twice.
---@type table<string, true>
local withoutAnnex = {}

--- Returns a key's annex, or nil if it has none.
---@param key string
---@return Annex?
local function loadAnnex(key)
  local text = not withoutAnnex[key] and redis.pcall('MGET', key .. ':x')[1]
  if not text then
    withoutAnnex[key] = true
    return nil
  end
  local sound, annex = pcall(function()
    local letter, cutsEnd, countsEnd, cutCount, at = unpackBytes(ANNEX_HEAD, text)
    local cuts, counts = {}, {}
    for i = 1, cutCount do
      local cut = {}
      cut[1], cut[2], cut[3], at = unpackBytes(CUT, text, at)
      cuts[i] = cut
    end
    while at <= #text and countsEnd > now do
      local count = {}
      count.stamp, count.window, count.ends, count.value, at = unpackBytes(COUNT, text, at)
      counts[#counts + 1] = count
    end
    return letter == 'X' and (cutsEnd > now or countsEnd > now)
      and { cuts = cuts, cutsEnd = cutsEnd, counts = counts, countsEnd = countsEnd }
  end)
  return sound and annex or nil
end

--- Returns whether Redis took it.
---@param key string
---@param annex Annex
---@return boolean
local function saveAnnex(key, annex)
  local text = { pack(ANNEX_HEAD, 'X', annex.cutsEnd, annex.countsEnd, #annex.cuts) }
  for _, cut in ipairs(annex.cuts) do
    text[#text + 1] = pack(CUT, cut[1], cut[2], cut[3])
  end
  for _, count in ipairs(annex.counts) do
    text[#text + 1] = pack(COUNT, count.stamp, count.window, count.ends, #count.value, count.value)
  end
  local ends = math.max(annex.cutsEnd, annex.countsEnd)
  withoutAnnex[key] = nil
  return not redis.pcall('SET', key .. ':x', table.concat(text), 'EXAT', decimal((ends + expiryShift) / 1e6)).err
end

--- Sets aside the live count that a key leaves, if there is one, and takes up that of the
--- scale that it enters. Returns nothing if there is neither. Otherwise it returns the annex
--- for the caller to save, the value to take up (nil if the scale is new to the key), and
--- the window of the scale that was left.
---@param key string
---@param stamp string
---@param window number
---@param left Count?
---@return Annex?, string?, number?
local function changeScale(key, stamp, window, left)
  local annex = loadAnnex(key)
  if not left and not (annex and annex.counts[1]) then
    return
  end
  annex = annex or { cuts = {}, cutsEnd = 0, counts = {}, countsEnd = 0 }
  local counts, inForce = annex.counts, nil
  for _, count in ipairs(counts) do
    if count.ends == 0 then
      inForce, count.ends = count.stamp, 1
    end
  end

  local function countOf(wanted, keep)
    local first
    for i, count in ipairs(counts) do
      if count.stamp == wanted then
        return count, count.value
      elseif count.stamp ~= keep and (not first or count.ends < counts[first].ends) then
        first = i
      end
    end
    if #counts >= MAX_COUNTS then
      table.remove(counts, first)
    end
    counts[#counts + 1] = { stamp = wanted, window = 0 }
    return counts[#counts]
  end

  local aside = left and countOf(left.stamp, stamp)
  if aside then
    aside.ends, aside.value, annex.countsEnd = left.ends, left.value, math.max(annex.countsEnd, left.ends)
  end
  local own, value = countOf(stamp, left and left.stamp)
  own.window, own.ends, own.value = own.window > 0 and own.window or window, 0, ''
  if left and inForce == stamp then -- the first release, which knows no annex, has restated this count
    value = nil
  end
  return annex, value, aside and aside.window
end
