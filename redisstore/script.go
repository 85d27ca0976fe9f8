package redisstore

import (
	"cmp"
	_ "embed" // for the script's parts
	"regexp"
	"strings"
	"sync"

	"github.com/redis/rueidis"
)

var (
	//go:embed lua/begin.lua
	beginLua string
	//go:embed lua/annex.lua
	annexLua string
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
var script = sync.OnceValue(func() *rueidis.Lua {
	return rueidis.NewLuaScript("#!lua\n" + inlineConstants(beginLua+annexLua+counterLua+fixedLua+bucketLua+slidingLua+recordLua+decideLua))
})

// inlineConstants puts the values of top-level names in capitals where they are used.
// Redis's Lua has no constants, and would allocate each as a variable on every call.
func inlineConstants(lua string) string {
	declaration := regexp.MustCompile(`(?m)^local ([A-Z_, ]+) = ([^\r\n]+)`)
	values := map[string]string{}
	for _, parts := range declaration.FindAllStringSubmatch(lua, -1) {
		texts := strings.Split(parts[2], ", ")
		for i, name := range strings.Split(parts[1], ", ") {
			values[name] = "(" + texts[i] + ")"
		}
	}
	return regexp.MustCompile(`\b[A-Z_]+\b`).ReplaceAllStringFunc(declaration.ReplaceAllString(lua, ""), func(name string) string {
		return cmp.Or(values[name], name)
	})
}
