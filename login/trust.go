package login

import (
	"crypto/hmac"
	"encoding/binary"
	"strings"
	"time"

	"github.com/weir/weir/internal/seal"
)

// after adds a length of time to a moment. Moments are the store's microseconds.
func after(moment int64, d time.Duration) int64 { return moment + d.Microseconds() }

// history holds the times at which an operator last acted on an account.
type history struct {
	revoked int64 // trust from this time or before is void
	reset   int64 // so are streaks of failures that began by this time
}

func readHistory(found string) history {
	r := readRecord(found)
	return history{r.int(), r.int()}
}

func (h history) record() string { return record(h.revoked, h.reset) }

// stamp is now, made later than the history, so that the order of events is known
// even within one microsecond.
func (h history) stamp(now int64) int64 { return max(now, h.revoked+1, h.reset+1) }

// trust is what a device's token, a known network and verified credentials hold.
type trust struct {
	// since is when the login that earned it began, so a login in flight at a
	// revocation earns nothing.
	since  int64
	byPass bool
}

func readTrust(found string) trust {
	r := readRecord(found)
	return trust{r.int(), r.bool()}
}

func (t trust) record() string { return record(t.since, bit(t.byPass)) }

func (t trust) holds(h history, now int64, ttl time.Duration) bool {
	return t.since > h.revoked && now < after(t.since, ttl)
}

// A device's token is: version, byPass, since, a nonce, and a keyed hash of these with
// the exact name. The hash is also the device's id.
const (
	tokenSinceAt  = 2
	tokenNonceAt  = tokenSinceAt + 8
	tokenSumAt    = tokenNonceAt + 10
	tokenSize     = tokenSumAt + digestSize
	tokenTextSize = tokenSize / 3 * 4
	// maxDeviceTokens is how many accounts one device can be known to.
	maxDeviceTokens = 5
)

// deviceTokens is what Request.Device holds: tokens for several accounts, newest first,
// joined by dots.
type deviceTokens struct {
	trust             // of the token for this account; zero if there is none
	id    seal.Digest // of that token
	// others are the tokens that a new one will be joined to, each after its dot.
	others string
}

func (g *Guard) openDeviceTokens(device string, exact seal.Digest) (w deviceTokens) {
	for range maxDeviceTokens {
		var text string
		text, device, _ = strings.Cut(device, ".")
		if len(text) != tokenTextSize {
			break
		}
		var token [tokenSize]byte
		if n, err := seal.Encoding.Decode(token[:], []byte(text)); err != nil || n != tokenSize || token[0] != version {
			break
		}
		if sum := g.signToken(&token, exact); !hmac.Equal(sum[:], token[tokenSumAt:]) {
			if len(w.others) < (maxDeviceTokens-1)*(1+tokenTextSize) {
				w.others += "." + text
			}
		} else if w.since == 0 {
			w.id, w.trust = sum, trust{int64(binary.BigEndian.Uint64(token[tokenSinceAt:])), token[1] != 0}
		}
	}
	return w
}

func (g *Guard) signToken(token *[tokenSize]byte, exact seal.Digest) seal.Digest {
	var signed [tokenSumAt + digestSize]byte
	copy(signed[copy(signed[:], token[:tokenSumAt]):], exact[:])
	return g.key.Sum(forDevice, signed[:], "")
}

// newDevice returns the text of deviceTokens, with a new token for the account in k.
func (g *Guard) newDevice(k keys, t trust, others string) string {
	token := [tokenSize]byte{version, byte(bit(t.byPass))}
	binary.BigEndian.PutUint64(token[tokenSinceAt:], uint64(t.since))
	copy(token[tokenNonceAt:tokenSumAt], k.part(byID))
	*(*seal.Digest)(token[tokenSumAt:]) = g.signToken(&token, seal.Digest([]byte(k.part(byExact))))
	var text [tokenTextSize]byte
	seal.Encoding.Encode(text[:], token[:])
	return string(text[:]) + others
}
