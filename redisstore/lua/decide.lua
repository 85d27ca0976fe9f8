local program, byte = ARGV[1], string.byte

-- A call with no batch is a probe, which fails wherever a decision would.
if programStart > #program then
  for _, command in ipairs({ { 'SET', '' }, { 'DEL' }, { 'GETRANGE', 0, 0 }, { 'SETRANGE', 0, '' }, { 'EXPIREAT', 0 } }) do
    if not redis.acl_check_cmd(command[1], KEYS[1], unpack(command, 2)) then
      return redis.error_reply('NOPERM this user may not run ' .. command[1])
    end
  end
end

-- Each step takes the place of its text.
local steps = ARGV
for i = 2, #steps do
  local kind = byte(steps[i])
  steps[i] = (kind == SLIDING and sliding or kind == FIXED and fixed or kind == BUCKET and bucket or record)(steps[i])
end

-- A batch is the number of its steps after the first, whether it may be admitted, and
-- each step's key and step, counted from 0. The later gates are only asked, so that the
-- first step knows the verdict when it runs.
local at, programEnd = programStart, #program
while at <= programEnd do
  local others, open, firstKey, firstStep = byte(program, at, at + 3)
  local admitted, last = open == 1, at + 2 + 2 * others
  for i = at + 4, last, 2 do
    local key, number = byte(program, i, i + 1)
    local step = steps[number + 2]
    admitted = admitted and (step[VERB] > NEED and step[VERB] ~= SWAP or step[RUN](step, key + 1))
  end
  local first = steps[firstStep + 2]
  admitted = first[RUN](first, firstKey + 1, admitted)
  for i = at + 4, last, 2 do
    local key, number = byte(program, i, i + 1)
    local step = steps[number + 2]
    step[RUN](step, key + 1, admitted)
  end
  at = last + 2
end

local call, keys = redis.call, KEYS
for k, ends in next, unsaved do
  if ends > now then
    call('SET', keys[k], held[k], 'EXAT', decimal((ends + expiryShift) / 1e6))
  else
    call('DEL', keys[k])
  end
end

parts[#parts + 1] = records
return table.concat(parts)
