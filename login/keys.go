package login

import (
	"encoding/binary"
	"fmt"
	mathrand "math/rand/v2"
	"net/netip"

	"github.com/weir/weir/internal/clientip"
	"github.com/weir/weir/internal/seal"
)

// version is the first byte of every record and device token.
const version = 1

// What a keyed hash is for. One purpose's is worthless for another.
const (
	forName     = "n"
	forPassword = "w"
	forDevice   = "d"
	forSolved   = "c"
	forSlot     = "s"
)

// What a sealed token is for, after its version.
const (
	forAttempt = "\x01a"
	forPass    = "\x01p"
	// forOverflowAttempt keeps the first release, which has no overflow tables, from opening the attempt.
	forOverflowAttempt = "\x01o"
)

const (
	digestSize  = seal.DigestSize
	addressSize = 9 // a family, and 64 bits
)

func (g *Guard) open(purpose, token string) (reader, error) {
	contents, _, ok := g.key.OpenText(purpose, token)
	if !ok {
		return "", ErrToken
	}
	return reader(contents), nil
}

// keys is everything that identifies an attempt in the store, laid out so that each
// table's key is one span of it. Names and passwords are there only as keyed hashes.
type keys string

type span struct{ from, to int }

const (
	exactAt     = 0
	networkAt   = exactAt + digestSize // the IPv4 address or IPv6 /64
	passwordAt  = networkAt + addressSize
	foldedAt    = passwordAt + digestSize
	sourceAt    = foldedAt + digestSize // the IPv4 address or IPv6 /48
	deviceAt    = sourceAt + addressSize
	challengeAt = deviceAt + digestSize
	idAt        = challengeAt + digestSize
	keysSize    = idAt + digestSize
)

var (
	byExact                = span{exactAt, networkAt}
	byExactNetwork         = span{exactAt, passwordAt}
	byExactNetworkPassword = span{exactAt, foldedAt}
	byPassword             = span{passwordAt, foldedAt}
	byFolded               = span{foldedAt, sourceAt}
	byFoldedSource         = span{foldedAt, deviceAt}
	bySource               = span{sourceAt, deviceAt}
	byDevice               = span{deviceAt, challengeAt}
	byChallenge            = span{challengeAt, idAt}
	byID                   = span{idAt, keysSize}
)

func (k keys) part(s span) string { return string(k[s.from:s.to]) }

// identify returns a request's keys, with a new id, and what its Device holds.
func (g *Guard) identify(r *Request) (keys, deviceTokens, error) {
	if len(r.Account) > MaxAccountLength {
		return "", deviceTokens{}, fmt.Errorf("%w: the account's name has %d bytes; the most is %d", ErrRequest, len(r.Account), MaxAccountLength)
	}
	var k [keysSize]byte
	exact := g.key.Sum(forName, nil, r.Account)
	folded := exact
	if name := g.Fold(r.Account); name != r.Account {
		folded = g.key.Sum(forName, nil, name)
	}
	held := g.openDeviceTokens(r.Device, exact)
	*(*seal.Digest)(k[exactAt:]), *(*seal.Digest)(k[foldedAt:]), *(*seal.Digest)(k[deviceAt:]) = exact, folded, held.id
	if r.Password != "" {
		*(*seal.Digest)(k[passwordAt:]) = g.key.Sum(forPassword, exact[:], r.Password)
	}
	if r.Challenge != "" {
		*(*seal.Digest)(k[challengeAt:]) = g.key.Sum(forSolved, nil, r.Challenge)
	}
	putAddress(k[networkAt:], clientip.Group(r.Address, 64).Addr())
	putAddress(k[sourceAt:], clientip.Group(r.Address, 48).Addr())
	// An id is never secret, only unique.
	binary.LittleEndian.PutUint64(k[idAt:], mathrand.Uint64())
	binary.LittleEndian.PutUint64(k[idAt+8:], mathrand.Uint64())
	return keys(k[:]), held, nil
}

func putAddress(into []byte, addr netip.Addr) {
	bytes := addr.As16()
	into[0] = byte(addr.BitLen())
	if addr.Is4() {
		copy(into[1:], bytes[12:])
	} else {
		copy(into[1:], bytes[:8])
	}
}
