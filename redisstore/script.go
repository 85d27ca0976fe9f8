package redisstore

import (
	_ "embed" // for the script's parts

	"github.com/redis/rueidis"
)

var (
	//go:embed lua/begin.lua
	beginLua string
	//go:embed lua/counter.lua
	counterLua string
	//go:embed lua/fixed.lua
	fixedLua string
	//go:embed lua/bucket.lua
	bucketLua string
	//go:embed lua/sliding.lua
	slidingLua string
	//go:embed lua/record.lua
	recordLua string
	//go:embed lua/decide.lua
	decideLua string
)

// script is sent again only after NOSCRIPT, which says that it did not run. Its first
// line makes a Redis that is read-only or out of memory refuse it whole, not halfway.
var script = rueidis.NewLuaScript("#!lua\n" + beginLua + counterLua + fixedLua + bucketLua + slidingLua + recordLua + decideLua)
