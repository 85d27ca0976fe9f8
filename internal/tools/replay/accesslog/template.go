package accesslog

import (
	"fmt"
	"regexp"
	"strings"
)

// template matches text against a format in the syntax of nginx's log_format.
type template struct {
	name     string
	prefix   string
	steps    []step
	required int  // the steps that must match; the others are read while they do
	openEnd  bool // text may follow the last step
	escaping *escaping
}

// step is a variable and the literal text after it.
type step struct {
	variable
	literal string
	end     ending
}

// ending is how the end of a step's value is found.
type ending uint8

const (
	atSpace      ending = iota // after the words of its shape
	atPort                     // at the last colon of those words
	atSlash                    // where the path that follows it begins
	atQuote                    // at the first quote that is not escaped
	atLiteral                  // where the literal first occurs
	atAnyLiteral               // where the literal first occurs and the rest of the format then matches
	atLineEnd
)

var (
	variablePattern = regexp.MustCompile(`\$(?:\{(\w+)\}|(\w+))`)
	// These spell out what $request_uri holds.
	targetPattern = regexp.MustCompile(`\$\{?(?:document_)?uri\}?\$\{?is_args\}?\$\{?(?:args|query_string)\b\}?`)
)

func compileTemplate(text string, names scope, escaping *escaping) (*template, error) {
	text = targetPattern.ReplaceAllLiteralString(text, "${request_uri}")
	literals := variablePattern.Split(text, -1)
	t := &template{prefix: literals[0], escaping: escaping}
	found := variablePattern.FindAllStringSubmatch(text, -1)
	before := t.prefix
	for i, match := range found {
		s := step{variable: names.lookUp(match[1] + match[2]), literal: literals[i+1]}
		s.end = s.endingAfter(before, escaping)
		if s.literal == "" && i+1 < len(found) {
			switch next := names.lookUp(found[i+1][1] + found[i+1][2]); {
			case next.field == fieldTarget || next.field == fieldPath:
				s.end = atSlash
			case s.field == unused && next.field == unused:
				continue
			default:
				return nil, fmt.Errorf("nothing separates %s from %s, so a line does not show where one ends", match[0], found[i+1][0])
			}
		}
		t.steps, before = append(t.steps, s), s.literal
	}
	t.required = len(t.steps)
	return t, nil
}

func (s *step) endingAfter(before string, escaping *escaping) ending {
	switch quoted := strings.HasSuffix(before, `"`) && strings.HasPrefix(s.literal, `"`); {
	case quoted && escaping.quotes:
		return atQuote
	case s.literal == "" && s.shape == freeText:
		return atLineEnd
	case quoted || s.shape == freeText:
		return atAnyLiteral
	case s.literal == "" || s.literal[0] == ' ':
		return atSpace
	case s.literal[0] == ':' && s.field == fieldPeer:
		return atPort
	}
	return atLiteral
}

// maxRetries bounds the other ends that are tried for free text, so that a line takes linear time.
const maxRetries = 64

// match sets the values that text holds. It may set some even if text does not match.
func (t *template) match(text string, values []string) bool {
	rest, ok := strings.CutPrefix(text, t.prefix)
	retries := maxRetries
	return ok && t.matchFrom(0, rest, values, &retries)
}

func (t *template) matchFrom(i int, rest string, values []string, retries *int) bool {
	for ; i < len(t.steps); i++ {
		s := &t.steps[i]
		end := s.find(rest)
		if end < 0 && i >= t.required && t.escaping == hashCodes { // HAProxy cuts a long line within its request
			values[s.field] = rest
		}
		if end < 0 {
			return i >= t.required
		}
		for s.end == atAnyLiteral && i < t.required {
			if t.matchFrom(i+1, rest[end+len(s.literal):], values, retries) {
				values[s.field] = rest[:end]
				return true
			}
			next := strings.Index(rest[end+1:], s.literal)
			if *retries--; next < 0 || *retries < 0 {
				return false
			}
			end += 1 + next
		}
		value := rest[:end]
		var follows bool
		if rest, follows = strings.CutPrefix(rest[end:], s.literal); !follows && i < t.required || s.accepts != nil && !s.accepts(value) {
			return i >= t.required
		}
		if values[s.field] = value; !follows {
			return true
		}
	}
	return t.openEnd || rest == ""
}

// find returns the length of the step's value at the start of text, or -1.
func (s *step) find(text string) int {
	switch s.end {
	case atSpace:
		return s.shape.length(text)
	case atPort:
		return strings.LastIndexByte(text[:s.shape.length(text)], ':')
	case atSlash:
		return strings.IndexByte(text, '/')
	case atQuote:
		return closingQuote(text)
	case atLineEnd:
		return len(text)
	default:
		return strings.Index(text, s.literal)
	}
}

// length returns how much of text a value of the shape takes.
func (s shape) length(text string) int {
	end := wordEnd(text, 0)
	switch s {
	case threeWords:
		if end == len("-") { // a connection that sent no request
			return end
		}
		return wordEnd(text, wordEnd(text, end+1)+1)
	case twoWords:
		return wordEnd(text, end+1)
	case wordList:
		for end > 0 && end < len(text) {
			if strings.HasPrefix(text[end:], " : ") {
				end += len(" :")
			} else if text[end-1] != ',' {
				break
			}
			end = wordEnd(text, end+1)
		}
	default:
	}
	return end
}

// wordEnd returns the index of the first space from start on, or the length of text.
func wordEnd(text string, start int) int {
	for i := start; i < len(text); i++ {
		if text[i] == ' ' {
			return i
		}
	}
	return len(text)
}

// closingQuote returns the index of the first quote that no backslash escapes, or -1.
func closingQuote(text string) int {
	for end := 0; ; end++ {
		next := strings.IndexByte(text[end:], '"')
		if next < 0 {
			return -1
		}
		end += next
		escaped := false
		for i := end - 1; i >= 0 && text[i] == '\\'; i-- {
			escaped = !escaped
		}
		if !escaped {
			return end
		}
	}
}
