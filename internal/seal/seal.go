// Package seal signs and encrypts what Weir gives to clients or keeps in a store.
//
// Each use derives its own keys from the one secret, so what is sealed for one use is
// worthless for another. The labels, ciphers and layouts here are stored formats:
// instances of two releases open each other's values, so none of them may change.
package seal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"hash"
	"sync"

	"golang.org/x/crypto/chacha20poly1305"
)

// Version is the first byte of what a login's guard and gate seal.
const Version = 1

const keySize = 32

// Encoding spells bytes as text that is safe in a URL or a cookie.
var Encoding = base64.RawURLEncoding.Strict()

// Key encrypts values and makes keyed hashes. It is safe for concurrent use.
// A sealed value is a header, a random nonce, and the ciphertext with its tag.
type Key struct {
	header  []byte
	aead    cipher.AEAD
	hashers sync.Pool
}

// ForGuard returns the key of a login's guard: for its names, passwords, device tokens,
// attempts and passes.
func ForGuard(secret []byte, login string) (*Key, error) {
	return derive(secret, "weir login 1 "+login, keySize, []byte{Version}, chacha20poly1305.NewX)
}

// ForGate returns the key for the cookies and records of a login at the gateway.
func ForGate(secret []byte, login string) (*Key, error) {
	return derive(secret, "weir gate 1 "+login, keySize, []byte{Version}, newGCM)
}

// ForReceipts returns the key for the JSON API's receipts, whose version is a prefix of
// their text. It only encrypts: Sum and Tag panic.
func ForReceipts(secret []byte) (*Key, error) {
	return derive(secret, "weir receipt r1.", 0, nil, chacha20poly1305.NewX)
}

// derive expands the secret into a hash key of hashKeySize bytes, and then a cipher's key.
func derive(secret []byte, label string, hashKeySize int, header []byte, newAEAD func([]byte) (cipher.AEAD, error)) (*Key, error) {
	material, err := hkdf.Key(sha256.New, secret, nil, label, hashKeySize+keySize)
	if err != nil {
		return nil, err
	}
	k := &Key{header: header}
	if hashKeySize > 0 {
		k.hashers.New = func() any { return &hasher{Hash: hmac.New(sha256.New, material[:hashKeySize])} }
	}
	k.aead, err = newAEAD(material[hashKeySize:])
	return k, err
}

func newGCM(key []byte) (cipher.AEAD, error) {
	block, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCM(block)
}

// Seal encrypts and signs contents, so that they open only with the same context.
func (k *Key) Seal(context string, contents []byte) []byte {
	start := len(k.header) + k.aead.NonceSize()
	sealed := make([]byte, start, start+len(contents)+k.aead.Overhead())
	nonce := sealed[copy(sealed, k.header):]
	rand.Read(nonce)
	return k.aead.Seal(sealed, nonce, contents, []byte(context))
}

// Open returns the contents, if this key sealed them with that context.
func (k *Key) Open(context string, sealed []byte) (contents []byte, ok bool) {
	rest, ok := bytes.CutPrefix(sealed, k.header)
	size := k.aead.NonceSize()
	if !ok || len(rest) < size {
		return nil, false
	}
	contents, err := k.aead.Open(nil, rest[:size], rest[size:], []byte(context))
	return contents, err == nil
}

// SealText is Seal, in Encoding.
func (k *Key) SealText(context string, contents []byte) string {
	return Encoding.EncodeToString(k.Seal(context, contents))
}

// OpenText opens what SealText returned. The id is unique to that call, and is the same
// for every spelling of the text.
func (k *Key) OpenText(context, text string) (contents []byte, id string, ok bool) {
	sealed, err := Encoding.DecodeString(text)
	if contents, ok = k.Open(context, sealed); err != nil || !ok {
		return nil, "", false
	}
	return contents, string(sealed[len(k.header):][:k.aead.NonceSize()]), true
}

// DigestSize is the length of a keyed hash, in bytes.
const DigestSize = 16

// Digest is a keyed hash.
type Digest [DigestSize]byte

type hasher struct {
	hash.Hash
	buffer []byte
}

// Sum returns the keyed hash of its arguments, joined. It allocates nothing. For each
// purpose, head must have one length, so that no two inputs join to the same bytes.
func (k *Key) Sum(purpose string, head []byte, text string) Digest {
	h := k.hashers.Get().(*hasher)
	defer k.hashers.Put(h)
	h.buffer = append(append(append(h.buffer[:0], purpose...), head...), text...)
	h.Reset()
	h.Write(h.buffer)
	clear(h.buffer) // it may hold a password
	h.buffer = h.Sum(h.buffer[:0])
	return Digest(h.buffer)
}

// Tag is a keyed hash in hex. It stands for a text of some kind without revealing it.
func (k *Key) Tag(kind, text string) string {
	sum := k.Sum(kind, []byte{0}, text)
	return hex.EncodeToString(sum[:])
}
