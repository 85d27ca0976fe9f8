package config

import (
	"fmt"
	"slices"
	"strings"
)

// Position is a place in a file, counted from 1. Flags have the zero Position.
type Position struct {
	File         string
	Line, Column int
}

func (p Position) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// Mistake is one thing wrong in a file. It never quotes a secret.
type Mistake struct {
	Position
	Problem string
	Hint    string // empty where Problem already shows a good value
}

func (m Mistake) Error() string {
	text := fmt.Sprintf("%s: %s", m.Position, m.Problem)
	if m.Hint != "" {
		text += ": " + m.Hint
	}
	return text
}

// Mistakes is every mistake of a policy, in the order of its lines.
type Mistakes []Mistake

func (ms Mistakes) Error() string {
	lines := make([]string, len(ms))
	for i, m := range ms {
		lines[i] = m.Error()
	}
	return strings.Join(lines, "\n")
}

// suggest names the choice that a word was probably meant to be, or else all of them.
func suggest(word string, choices []string) string {
	if meant := closest(word, choices); meant != "" {
		return fmt.Sprintf("did you mean %q?", meant)
	}
	return "use one of " + strings.Join(choices, ", ")
}

// closest returns the choice within two slips of a word, or "".
func closest(word string, choices []string) string {
	best, least := "", min(len(word)/2, 2)+1
	for _, choice := range choices {
		if len(word) > len(choice)+2 {
			continue
		}
		if d := editDistance(strings.ToLower(word), choice); d < least {
			best, least = choice, d
		}
	}
	return best
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		above := slices.Clone(row)
		row[0] = i + 1
		for j := range len(b) {
			replace := above[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, above[j+1]+1, row[j]+1)
		}
	}
	return row[len(b)]
}
