package redisstore

import (
	"crypto/sha256"
	"encoding/base64"

	"github.com/weir/weir/internal/store"
)

// formatVersion covers the keys' names and their values.
const formatVersion = "1"

// tags are the hash tags of the slots that a cluster's keys are spread over: one
// from the middle of each 32nd of the slots. A script call cannot span slots, so
// with all 16,384 in use no two decisions would ever share one.
var tags = [...]string{
	"6u", "4U", "25", "sX", "tf", "vF", "eG", "gg", "8c", "06", "6V", "4v", "ed", "gD", "kQ", "iq",
	"aA", "ca", "4h", "6H", "gZ", "ez", "2s", "0S", "pC", "rc", "ab", "cB", "vX", "tx", "gy", "p8",
}

// key is where one limit keeps one user's key.
type key struct {
	name string
	tag  int
}

// limitID stands for a limit's name and algorithm in its keys.
func limitID(spec store.Spec) string {
	sum := sha256.Sum256([]byte(spec.Rule.Kind.String() + ":" + spec.Name))
	return base64.RawURLEncoding.EncodeToString(sum[:6])
}

// keyOf names a key, as in "weir:1:{tag}limit:key". The tag depends on the user's
// key alone, so that limits on the same key are decided in one slot.
func (s *Store) keyOf(limitID, userKey string) key {
	sum := sha256.Sum256([]byte(userKey))
	tag := int(sum[15]) % len(tags)
	name := append(make([]byte, 0, 128), s.prefix...)
	name = append(append(append(name, formatVersion+":{"...), tags[tag]...), '}')
	name = append(append(name, limitID...), ':')
	return key{string(base64.RawURLEncoding.AppendEncode(name, sum[:15])), tag}
}

// probeKey is never written. It leads a probe to the node that serves a tag.
func (s *Store) probeKey(tag int) string {
	return s.prefix + formatVersion + ":{" + tags[tag] + "}probe"
}
