-- A call with no batch is a probe, which fails wherever a decision would.
if programStart > #program then
  for _, command in ipairs({ { 'SET', '' }, { 'DEL' }, { 'GETRANGE', 0, 0 }, { 'SETRANGE', 0, '' }, { 'EXPIREAT', 0 } }) do
    if not redis.acl_check_cmd(command[1], KEYS[1], unpack(command, 2)) then
      return redis.error_reply('NOPERM this user may not run ' .. command[1])
    end
  end
end

---@type Step[], boolean[]
local steps, isGate = {}, {}
local makers = { sliding, fixed, bucket, record }
for i = 2, #ARGV do
  local kind, verb = byte(ARGV[i], 1, 2)
  steps[i - 1], isGate[i - 1] = makers[kind + 1](ARGV[i]), verb <= NEED or verb == SWAP
end

-- A batch is the number of its steps after the first, whether it may be admitted, and
-- each step's key and step, counted from 0. The later gates are only asked, so that the
-- first step knows the verdict when it runs.
local at, programEnd = programStart, #program
while at <= programEnd do
  local others, open, key, step = byte(program, at, at + 3)
  local admitted, last = open == 1, at + 2 + 2 * others
  for i = at + 4, last, 2 do
    local otherKey, other = byte(program, i, i + 1)
    admitted = admitted and (not isGate[other + 1] or steps[other + 1](otherKey + 1))
  end
  admitted = steps[step + 1](key + 1, admitted)
  for i = at + 4, last, 2 do
    key, step = byte(program, i, i + 1)
    steps[step + 1](key + 1, admitted)
  end
  at = last + 2
end

for k, ends in pairs(unsaved) do
  if ends > now then
    call('SET', KEYS[k], held[k], 'EXAT', expiry(ends))
  else
    call('DEL', KEYS[k])
  end
end

reply[1] = pack('<I8', now) .. table.concat(parts)
return reply
