package statedir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Each credential is one line of text, so that an operator can read it or supply it.
const (
	secretFile     = "secret"
	adminTokenFile = "admin-token"
)

var (
	credentialPattern = regexp.MustCompile(`^[[:graph:]]{32,512}$`)
	errBadCredential  = errors.New("it should hold one word of 32 to 512 characters")
)

func readCredential(path string) (string, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	text, _, _ = transform.Bytes(unicode.BOMOverride(transform.Nop), text) // bad bytes fail the pattern
	if value := strings.TrimSpace(string(text)); credentialPattern.MatchString(value) {
		return value, nil
	}
	return "", fmt.Errorf("%s: %w", path, errBadCredential)
}

// credential reads a credential, or makes it.
func (f *Folder) credential(name string) (string, error) {
	path := filepath.Join(f.dir, name)
	value, err := readCredential(path)
	switch {
	case errors.Is(err, errBadCredential):
		if err := f.setAside(path, errBadCredential); err != nil {
			return "", err
		}
	case !errors.Is(err, fs.ErrNotExist):
		return value, err
	}
	value = rand.Text() + rand.Text()
	return value, replace(path, func(w io.Writer) error {
		_, err := fmt.Fprintln(w, value)
		return err
	})
}

// ReadAdminToken returns the admin token of a folder that a server may be holding.
func ReadAdminToken(dir string) (string, error) {
	return readCredential(filepath.Join(dir, adminTokenFile))
}
