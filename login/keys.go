package login

import (
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"hash"
	mathrand "math/rand/v2"
	"net/netip"
	"sync"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/weir/weir/internal/clientip"
)

// version is the first byte of every record and token.
const version = 1

// What a hash or a sealed token is for. One purpose's is worthless for another.
const (
	forName     = 'n'
	forPassword = 'w'
	forDevice   = 'd'
	forSolved   = 'c'
	forAttempt  = 'a'
	forPass     = 'p'
)

const (
	digestSize  = 16
	addressSize = 9 // a family, and 64 bits
)

type digest [digestSize]byte

var tokenText = base64.RawURLEncoding.Strict()

// keyring holds what a guard derives from its secret.
type keyring struct {
	hashers sync.Pool
	cipher  cipher.AEAD
}

type hasher struct {
	hash.Hash
	buffer []byte
}

func newKeyring(secret []byte, login string) (*keyring, error) {
	material, err := hkdf.Key(sha256.New, secret, nil, "weir login 1 "+login, 64)
	if err != nil {
		return nil, err
	}
	k := new(keyring)
	k.hashers.New = func() any { return &hasher{Hash: hmac.New(sha256.New, material[:32])} }
	k.cipher, err = chacha20poly1305.NewX(material[32:])
	return k, err
}

// sum is a keyed hash. For each purpose, head has a fixed length.
func (k *keyring) sum(purpose byte, head []byte, text string) digest {
	h := k.hashers.Get().(*hasher)
	defer k.hashers.Put(h)
	h.buffer = append(append(append(h.buffer[:0], purpose), head...), text...)
	h.Reset()
	h.Write(h.buffer)
	clear(h.buffer)
	h.buffer = h.Sum(h.buffer[:0])
	return digest(h.buffer)
}

// seal encrypts and signs contents, as text that is safe in a URL.
func (k *keyring) seal(purpose byte, contents []byte) string {
	head := make([]byte, 1+k.cipher.NonceSize())
	head[0] = version
	rand.Read(head[1:])
	return tokenText.EncodeToString(k.cipher.Seal(head, head[1:], contents, []byte{version, purpose}))
}

func (k *keyring) open(purpose byte, token string) (reader, error) {
	sealed, err := tokenText.DecodeString(token)
	head := 1 + k.cipher.NonceSize()
	if err != nil || len(sealed) < head || sealed[0] != version {
		return "", ErrToken
	}
	contents, err := k.cipher.Open(nil, sealed[1:head], sealed[head:], []byte{version, purpose})
	if err != nil {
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
	exact := g.keyring.sum(forName, nil, r.Account)
	folded := exact
	if name := g.Fold(r.Account); name != r.Account {
		folded = g.keyring.sum(forName, nil, name)
	}
	held := g.openDeviceTokens(r.Device, exact)
	*(*digest)(k[exactAt:]), *(*digest)(k[foldedAt:]), *(*digest)(k[deviceAt:]) = exact, folded, held.id
	if r.Password != "" {
		*(*digest)(k[passwordAt:]) = g.keyring.sum(forPassword, exact[:], r.Password)
	}
	if r.Challenge != "" {
		*(*digest)(k[challengeAt:]) = g.keyring.sum(forSolved, nil, r.Challenge)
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
