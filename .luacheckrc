-- Run "luacheck ." from this folder. Redis embeds Lua 5.1.
std = 'lua51'
include_files = { 'redisstore/lua/*.lua' }
max_line_length = 140
read_globals = { 'redis', 'struct', 'KEYS', 'ARGV' }

-- script.go joins the files into one script, so each sees the top-level names of those before it.
local earlier = {}
for path in io.open('redisstore/script.go'):read('*a'):gmatch('go:embed (%S+)') do
  path = 'redisstore/' .. path
  local options = { globals = {}, ignore = {} }
  for i, name in ipairs(earlier) do
    options.globals[i] = name
  end
  for line in io.lines(path) do
    for name in (line:match('^local function ([%w_]+)') or line:match('^local ([%w_, ]+)') or ''):gmatch('[%w_]+') do
      table.insert(earlier, name)
      table.insert(options.ignore, '2[13]1/' .. name) -- "unused", where a later file may use it
    end
  end
  files[path] = options
end
