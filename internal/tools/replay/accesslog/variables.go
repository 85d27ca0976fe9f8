package accesslog

import (
	"slices"
	"strings"
)

// field is an index in a line's values. The wanted headers follow firstHeader.
type field int

const (
	unused field = iota

	fieldStart     // when the request began
	fieldExactTime // when it was logged; preferred to fieldTime
	fieldTime
	fieldDate // the day, if fieldTime is only a time of day
	fieldDuration

	fieldReportedClient // preferred to fieldPeer, if it is readable
	fieldPeer
	fieldForwardedFor
	fieldUser

	fieldRequestLine
	fieldMethod
	fieldTarget // the path and the query
	fieldPath
	fieldQuery
	fieldHost
	fieldServerName // stands in for fieldHost
	fieldVirtualHost
	fieldStatus
	fieldTopic

	firstHeader
)

// shape says how far a value reaches when a space follows it in the format.
type shape uint8

const (
	oneWord    shape = iota
	twoWords         // a time and its zone
	threeWords       // a request line
	wordList         // words with ", " or " : " between them
	freeText         // as many words as the rest of the format leaves
)

// variable is what a name in a format stands for.
type variable struct {
	field field
	shape shape
	// accepts, if set, tells formats apart that differ only in what a value looks like.
	accepts func(value string) bool
}

// nginxVariables are the variables that a user's format can give a meaning, besides $http_HEADER.
var nginxVariables = map[string]variable{
	"msec":                      {field: fieldExactTime},
	"time_iso8601":              {field: fieldTime, accepts: looksLikeTime},
	"time_local":                {field: fieldTime, shape: twoWords, accepts: looksLikeTime},
	"request_time":              {field: fieldDuration},
	"proxy_protocol_addr":       {field: fieldReportedClient},
	"remote_addr":               {field: fieldPeer, shape: wordList},
	"http_x_forwarded_for":      {field: fieldForwardedFor, shape: wordList},
	"proxy_add_x_forwarded_for": {field: fieldForwardedFor, shape: wordList},
	"remote_user":               {field: fieldUser, shape: freeText},
	"request":                   {field: fieldRequestLine, shape: threeWords},
	"request_method":            {field: fieldMethod},
	"request_uri":               {field: fieldTarget},
	"uri":                       {field: fieldPath, shape: freeText},
	"document_uri":              {field: fieldPath, shape: freeText},
	"args":                      {field: fieldQuery},
	"query_string":              {field: fieldQuery},
	"host":                      {field: fieldHost},
	"http_host":                 {field: fieldHost},
	"server_name":               {field: fieldServerName},
	"status":                    {field: fieldStatus},
}

// builtinVariables are for the built-in formats alone, since an nginx configuration may define any name.
var builtinVariables = map[string]variable{
	"start_time":          {field: fieldStart, accepts: looksLikeTime},
	"date":                {field: fieldDate},
	"reported_client":     {field: fieldReportedClient},
	"peer_ip":             {field: fieldPeer, shape: wordList, accepts: endsInIP},
	"forwarded_ips":       {field: fieldForwardedFor, shape: wordList, accepts: looksForwarded},
	"virtual_host":        {field: fieldVirtualHost, accepts: looksLikeHost},
	"domain_name":         {field: fieldHost, accepts: looksLikeDomain},
	"user_word":           {field: fieldUser},
	"topic":               {field: fieldTopic},
	"queues_and_captures": {shape: freeText},
}

// scope gives the names in a format their meanings.
type scope struct {
	headers []string // those that are wanted
	builtin bool
}

// lookUp takes an unknown name for a value that is not needed.
func (s scope) lookUp(name string) variable {
	name = strings.ToLower(name)
	if v, ok := nginxVariables[name]; ok {
		return v
	}
	if v, ok := builtinVariables[name]; ok && s.builtin {
		return v
	}
	if i := slices.IndexFunc(s.headers, func(header string) bool { return headerVariable(header) == name }); i >= 0 {
		return variable{field: firstHeader + field(i), shape: freeText}
	}
	switch family, _, _ := strings.Cut(strings.TrimPrefix(name, "sent_"), "_"); {
	case family == "http" || family == "cookie" && name != family || strings.HasPrefix(name, "upstream_http_"):
		return variable{shape: freeText}
	case family == "upstream":
		return variable{shape: wordList} // with an item for each server that was tried
	}
	return variable{}
}

// headerVariable turns User-Agent into http_user_agent.
func headerVariable(header string) string {
	return "http_" + strings.ReplaceAll(strings.ToLower(header), "-", "_")
}

func isDigit(c byte) bool { return c-'0' <= 9 }

func isLetter(c byte) bool { return c|0x20-'a' < 26 }

func looksLikeTime(value string) bool {
	return len(value) > len("2006-01-02") && isDigit(value[0]) && !isLetter(value[1]) && strings.IndexByte(value, '[') < 0
}

// endsInIP checks only the characters of a list's last item, so that a damaged address is reported as one.
func endsInIP(list string) bool {
	var dots, colons, letters int
	for i := len(list) - 1; i >= 0 && list[i] != ' ' && list[i] != ','; i-- {
		switch c := list[i]; {
		case isDigit(c):
		case c == '.':
			dots++
		case c == ':':
			colons++
		case c == '%' || c == '[' || c == ']' || isLetter(c):
			letters++
		default:
			return false
		}
	}
	return colons > 1 || dots == 3 && letters == 0 || strings.HasPrefix(list, "unix")
}

func looksForwarded(value string) bool {
	return value == "-" || strings.Contains(value, ",") && value[0] != '"' || endsInIP(value)
}

// looksLikeHost leaves out what else can stand before a line's address: a forwarded address,
// a program's tag, and the name of a pod or container, which has a hyphen but no dot or port.
func looksLikeHost(value string) bool {
	name, port, hasPort := strings.Cut(value, ":")
	if hasPort && (port == "" || strings.Trim(port, "0123456789") != "") || !isName(strings.TrimPrefix(name, "*")) {
		return false
	}
	return hasPort || !endsInIP(name) && (strings.Contains(name, ".") || !strings.Contains(name, "-"))
}

func looksLikeDomain(value string) bool {
	name, _, _ := strings.Cut(value, ":")
	return looksLikeHost(value) && isHostName(name)
}

// isName reports whether text has only the characters of a host name.
func isName(text string) bool {
	for i := range len(text) {
		if c := text[i]; !isLetter(c) && !isDigit(c) && c != '.' && c != '-' && c != '_' {
			return false
		}
	}
	return text != ""
}
