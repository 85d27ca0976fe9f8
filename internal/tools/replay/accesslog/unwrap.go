package accesslog

import (
	"strconv"
	"strings"
)

const (
	// dockerPiece is the length at which Docker splits a line.
	dockerPiece = 16 << 10
	// maxRepeats bounds the count in syslog's note of a repeated message.
	maxRepeats = 100_000
)

// unwrap removes one layer that a container runtime, kubectl or syslog has put around a line.
// It returns the line itself if there is none, and errNoEntry for a piece of a longer line.
func (p *lineParser) unwrap(line string) (string, error) {
	switch c := at(line, 0); {
	case c == '{':
		if strings.HasPrefix(line, `{"log":`) && p.members.scanJSON(line) {
			text := p.scratch.unescape(p.members[0].value, backslashes)
			stream, _ := p.members.get("stream")
			return p.joinPieces(stream, text, len(text) >= dockerPiece && !strings.HasSuffix(text, "\n"))
		}
	case c == '<':
		return cutSyslogHeader(line), nil
	case c == '[':
		if strings.HasPrefix(line, "[pod/") { // kubectl logs --prefix
			return dropWord(line), nil
		}
	case at(line, 4) == '-' && at(line, 10) == 'T' && at(line, 13) == ':' && isDigit(c):
		rest := dropWord(line)
		if stream := rest[:wordEnd(rest, 0)]; stream == "stdout" || stream == "stderr" { // containerd and CRI-O
			flags, text, _ := strings.Cut(dropWord(rest), " ")
			return p.joinPieces(stream, text, strings.HasPrefix(flags, "P"))
		}
		return p.cutRepeats(cutSyslogTag(rest)), nil
	case at(line, 3) == ' ' && at(line, 9) == ':' && at(line, 12) == ':' && isLetter(c): // "Mar  1 12:00:00"
		return p.cutRepeats(cutSyslogTag(dropWord(line[9:]))), nil
	case isLetter(c):
		if rest, piped := strings.CutPrefix(strings.TrimLeft(dropWord(line), " "), "| "); piped { // docker compose logs
			return rest, nil
		}
	}
	return line, nil
}

func dropWord(text string) string { return text[min(wordEnd(text, 0)+1, len(text)):] }

// joinPieces holds the pieces of a stream's line until the last one comes.
func (p *lineParser) joinPieces(stream, text string, partial bool) (string, error) {
	held := &p.pieces[0]
	if stream == "stderr" {
		held = &p.pieces[1]
	}
	if partial || *held != "" {
		*held += strings.Clone(text[:min(len(text), MaxLine-len(*held))])
		if partial {
			return "", errNoEntry
		}
		if text, *held = *held, ""; len(text) == MaxLine {
			return "", errTooLong
		}
	}
	if text = strings.TrimSpace(text); text == "" {
		return "", errNoEntry
	}
	return text, nil
}

// cutSyslogHeader removes a priority such as <134>, and the rest of the header if it is RFC 5424's.
func cutSyslogHeader(line string) string {
	end := strings.IndexByte(line[:min(len(line), len("<191>"))], '>')
	if end < 0 || !isDigit(line[1]) {
		return line
	}
	rest, isRFC5424 := strings.CutPrefix(line[end+1:], "1 ")
	if !isRFC5424 {
		return rest
	}
	for range 5 { // the time, host, program, process and message ID
		rest = dropWord(rest)
	}
	if strings.HasPrefix(rest, "[") { // structured data, in which a value's brackets are escaped
		rest = rest[strings.Index(rest, `"] `)+1:]
	}
	return strings.TrimPrefix(dropWord(rest), "\ufeff")
}

// cutSyslogTag removes "program[pid]: ", and a host before it.
func cutSyslogTag(text string) string {
	rest := text
	for range 2 {
		word := rest[:wordEnd(rest, 0)]
		rest = dropWord(rest)
		if tag, tagged := strings.CutSuffix(word, ":"); tagged && tag != "unix" && !strings.ContainsAny(tag, `:"#`) {
			return strings.TrimLeft(rest, " ")
		}
	}
	return text
}

// cutRepeats reads the note that rsyslog writes in place of equal lines.
func (p *lineParser) cutRepeats(text string) string {
	if rest, noted := strings.CutPrefix(text, "message repeated "); noted {
		count, message, _ := strings.Cut(rest, " times: [")
		if n, err := strconv.Atoi(count); err == nil && n > 0 && n <= maxRepeats {
			p.repeats = n
			return strings.TrimSpace(strings.TrimSuffix(message, "]"))
		}
	}
	return text
}
