package gate

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
)

// sealVersion begins whatever the gate keeps in a cookie or in the store.
const sealVersion = 1

// sealer makes one login's keyed hashes and sealed values.
type sealer struct {
	tagKey []byte
	cipher cipher.AEAD
}

func newSealer(secret []byte, login string) (*sealer, error) {
	keys, err := hkdf.Key(sha256.New, secret, nil, fmt.Sprintf("weir gate %d %s", sealVersion, login), 64)
	if err != nil {
		return nil, err
	}
	block, err := aes.NewCipher(keys[32:])
	if err != nil {
		return nil, err
	}
	aead, err := cipher.NewGCMWithRandomNonce(block)
	return &sealer{keys[:32], aead}, err
}

// tag stands for a text of some kind without revealing it.
func (s *sealer) tag(kind, text string) string {
	mac := hmac.New(sha256.New, s.tagKey)
	mac.Write([]byte(kind + "\x00" + text))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}

// seal hides text, so that it opens only with the same tag.
func (s *sealer) seal(tag, text string) []byte {
	return s.cipher.Seal([]byte{sealVersion}, nil, []byte(text), []byte(tag))
}

func (s *sealer) open(tag string, sealed []byte) (text string, ok bool) {
	if len(sealed) == 0 || sealed[0] != sealVersion {
		return "", false
	}
	opened, err := s.cipher.Open(nil, nil, sealed[1:], []byte(tag))
	return string(opened), err == nil
}
