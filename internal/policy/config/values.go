package config

import (
	"errors"
	"fmt"
	"math"
	"net/textproto"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/net/http/httpguts"

	"github.com/weir/weir/internal/algo"
	"github.com/weir/weir/redisstore"
)

// The functions here make readers: each stores one kind of value, or notes a mistake.

// parsed reads a single value with parse, whose errors show a good value.
func parsed[T any](target *T, parse func(string) (T, error)) func(node) {
	return func(n node) {
		if text, ok := n.scalar(); ok {
			if value, err := parse(text); n.check(err) {
				*target = value
			}
		}
	}
}

// listOf reads one value or a list of them.
func listOf[T any](target *[]T, parse func(string) (T, error)) func(node) {
	return func(n node) {
		*target = nil
		n.each(func(item node) {
			if text, ok := item.scalar(); ok {
				if value, err := parse(text); item.check(err) {
					*target = append(*target, value)
				}
			}
		})
	}
}

// someOf is listOf where an empty list would silently mean everything.
func someOf[T any](target *[]T, parse func(string) (T, error)) func(node) {
	return func(n node) {
		if n.empty() {
			n.fail(n.name+" has no value", "give it one, or remove the field")
		}
		listOf(target, parse)(n)
	}
}

func text(target *string) func(node) { return parsed(target, parseText) }

func parseText(text string) (string, error) {
	if text == "" {
		return "", errors.New("this is empty: give it a value, or remove the field")
	}
	return text, nil
}

const minSecretLength = 16

func secret(target *string, least int) func(node) {
	return func(n node) {
		text, ok := n.scalar()
		if *target = strings.TrimSpace(text); ok && len(*target) < least {
			n.fail(n.name+" is too short", fmt.Sprintf("use at least %d random characters, such as the output of openssl rand -hex 32", least))
		}
	}
}

func oneOf(target *string, choices ...string) func(node) {
	return func(n node) {
		parsed(target, func(text string) (string, error) {
			if choice := strings.ToLower(text); slices.Contains(choices, choice) {
				return choice, nil
			}
			return "", fmt.Errorf("unknown %s %q: %s", n.name, text, suggest(text, choices))
		})(n)
	}
}

func boolean(target *bool) func(node) {
	return parsed(target, func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return false, fmt.Errorf("%q is not a yes or a no: use true or false", text)
	})
}

func number[T int | int64](target *T, least, most T) func(node) {
	return func(n node) {
		parsed(target, func(text string) (T, error) {
			value, err := strconv.ParseInt(strings.ReplaceAll(text, "_", ""), 10, 64)
			if err != nil || value < int64(least) || value > int64(most) {
				return 0, fmt.Errorf("%s %q: use a whole number from %d to %d", n.name, text, least, most)
			}
			return T(value), nil
		})(n)
	}
}

// span reads a length of time.
func span(target *time.Duration) func(node) {
	return parsed(target, func(text string) (time.Duration, error) {
		length, err := algo.ParseSpan(text)
		if err == nil && (length < algo.MinWindow || length > algo.MaxWindow) {
			err = fmt.Errorf("%q is out of range: use from a millisecond to ten years, such as 30s", text)
		}
		return length, err
	})
}

// size reads a number of bytes.
func size(target *int64, least uint64) func(node) {
	return parsed(target, func(text string) (int64, error) {
		bytes, err := humanize.ParseBytes(text)
		if err != nil || bytes < least || bytes > math.MaxInt64/2 {
			return 0, fmt.Errorf("%q is not a size of at least %s: write one such as 64KiB or 10MiB", text, humanize.IBytes(least))
		}
		return int64(bytes), nil
	})
}

// pemStart is how a key or a certificate starts: as PEM, as PEM in base64, or without its first line.
var pemStart = regexp.MustCompile(`^(-----|LS0tLS|M[A-Za-z0-9+/]{60})`)

// file reads the file that a value names, relative to the policy, and has it watched.
func (n node) file() (path string, data []byte, ok bool) {
	if text(&path)(n); path == "" {
		return "", nil, false
	}
	if strings.Contains(path, "\n") || pemStart.MatchString(path) {
		n.fail(n.name+" takes a file's path, not its contents", "save them in a file, and name that")
		return "", nil, false
	}
	path = n.doc.resolve(path)
	data, err := readFile(path)
	if err != nil {
		n.fail(err.Error(), "name a readable file; a relative path starts at the policy's folder")
		return "", nil, false
	}
	n.doc.files = append(n.doc.files, path)
	return path, data, true
}

var namePattern = regexp.MustCompile(`^[!#-\[\]-~]([ !#-\[\]-~]{0,98}[!#-\[\]-~])?$`)

// parseName reads the name of a login.
func parseName(text string) (string, error) {
	if !namePattern.MatchString(text) {
		return "", fmt.Errorf("name %q: use 1 to 100 ASCII characters, without quotes or backslashes, such as app", text)
	}
	return text, nil
}

func parseHeaderName(text string) (string, error) {
	if !httpguts.ValidHeaderFieldName(text) {
		return "", fmt.Errorf("%q is not a header's name: write one such as X-Api-Key", text)
	}
	return textproto.CanonicalMIMEHeaderKey(text), nil
}

// parseStore returns "" for memory. Its error does not quote the URL, which may hold a password.
func parseStore(text string) (string, error) {
	if text == "" || strings.EqualFold(text, "memory") {
		return "", nil
	}
	return strings.TrimSpace(text), redisstore.CheckURL(text)
}

// Statuses is a set of HTTP statuses.
type Statuses []StatusRange

// StatusRange includes both of its ends.
type StatusRange struct{ First, Last int }

// Has reports whether status is in the set.
func (s Statuses) Has(status int) bool {
	return slices.ContainsFunc(s, func(r StatusRange) bool { return r.First <= status && status <= r.Last })
}

func statuses(target *Statuses) func(node) { return someOf((*[]StatusRange)(target), parseStatusRange) }

func parseStatusRange(text string) (StatusRange, error) {
	first, last, isRange := strings.Cut(text, "-")
	if class, ok := strings.CutSuffix(strings.ToLower(text), "xx"); ok {
		first, last = class+"00", class+"99"
	} else if !isRange {
		last = first
	}
	var r StatusRange
	r.First, _ = strconv.Atoi(strings.TrimSpace(first)) // 0 fails below
	r.Last, _ = strconv.Atoi(strings.TrimSpace(last))
	if r.First < 100 || r.Last < r.First || r.Last > 599 {
		return r, fmt.Errorf("%q is not a status: write one such as 401, 4xx or 200-399", text)
	}
	return r, nil
}
