package accesslog

import "strings"

// member is one named value of a line, at any depth.
type member struct {
	name, value string // a string is still escaped
	parent      int32  // the index of the object that holds it, or topLevel
	repeated    bool   // it is an array's second item, or a later one
}

const (
	topLevel = -1
	maxDepth = 32
)

// members lists a line's values in one pass. It takes JSON more loosely than a library would,
// because nginx writes \x22 unless it is told otherwise, and a format has variables for values.
type members []member

func (m *members) scanJSON(text string) bool {
	*m = (*m)[:0]
	return skipSpace(text, m.scanObject(text, 0, topLevel, 0)) == len(text)
}

// scanObject starts at an opening brace. Like scanValue, it returns the index after its end, or -1.
func (m *members) scanObject(text string, i int, parent int32, depth int) int {
	if i = skipSpace(text, i+1); at(text, i) == '}' {
		return i + 1
	}
	for at(text, i) == '"' {
		length := closingQuote(text[i+1:])
		colon := skipSpace(text, i+length+2)
		if length < 0 || at(text, colon) != ':' {
			return -1
		}
		*m = append(*m, member{name: text[i+1 : i+1+length], parent: parent})
		if i = skipSpace(text, m.scanValue(text, skipSpace(text, colon+1), depth)); at(text, i) == '}' {
			return i + 1
		} else if at(text, i) != ',' {
			return -1
		}
		i = skipSpace(text, i+1)
	}
	return -1
}

// scanValue reads the value of the last member.
func (m *members) scanValue(text string, i, depth int) int {
	last := len(*m) - 1
	switch c := at(text, i); {
	case c == '"':
		length := closingQuote(text[i+1:])
		if length < 0 {
			return -1
		}
		(*m)[last].value = text[i+1 : i+1+length]
		return i + length + 2
	case depth == maxDepth:
		return -1
	case c == '{':
		return m.scanObject(text, i, int32(last), depth+1)
	case c == '[':
		return m.scanArray(text, i, depth+1)
	}
	end := i
	for end < len(text) && text[end] > ' ' && text[end] != ',' && text[end] != '}' && text[end] != ']' {
		end++
	}
	if text[i:end] != "null" {
		(*m)[last].value = text[i:end]
	}
	return end
}

// scanArray repeats the last member for each item.
func (m *members) scanArray(text string, i, depth int) int {
	item := (*m)[len(*m)-1]
	for item.repeated = true; ; *m = append(*m, item) {
		if i = skipSpace(text, m.scanValue(text, skipSpace(text, i+1), depth)); at(text, i) == ']' {
			return i + 1
		} else if at(text, i) != ',' {
			return -1
		}
	}
}

// at returns 0 outside text.
func at(text string, i int) byte {
	if uint(i) < uint(len(text)) {
		return text[i]
	}
	return 0
}

func skipSpace(text string, i int) int {
	for uint(i) < uint(len(text)) && text[i] <= ' ' && (text[i] == ' ' || text[i] >= '\t' && text[i] <= '\r' || text[i] == 0) {
		i++
	}
	return i
}

// scanPairs reads name=value pairs with spaces between them, as Go's log/slog writes text.
func (m *members) scanPairs(text string) bool {
	for *m = (*m)[:0]; text != ""; {
		name, rest, ok := strings.Cut(text, "=")
		var value string
		if quoted, isQuoted := strings.CutPrefix(rest, `"`); !isQuoted {
			value, text, _ = strings.Cut(rest, " ")
			value = strings.ReplaceAll(value, `\`, `\\`) // only quoted values have escapes
		} else if end := closingQuote(quoted); end >= 0 {
			value, text = quoted[:end], strings.TrimPrefix(quoted[end+1:], " ")
		} else {
			ok = false
		}
		if !ok {
			return false
		}
		*m = append(*m, member{name: name, value: value, parent: topLevel})
	}
	return true
}

// get finds a member at the top level.
func (m members) get(name string) (value string, found bool) {
	for i := range m {
		if m[i].name == name && m[i].parent == topLevel {
			return m[i].value, true
		}
	}
	return "", false
}

func (m members) hasAll(names []string) bool {
	for _, name := range names {
		if _, found := m.get(name); !found {
			return false
		}
	}
	return true
}
