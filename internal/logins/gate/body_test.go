package gate_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/weir/weir/internal/logins/evidence"
)

func bodyLogin(more string) string {
	return `logins: [{name: app, match: {method: POST, path: /session}, account: "field:username", password: "field:password", ` + more + `}]`
}

// encode leaves a body as it is in an encoding that the gate does not know.
func encode(encoding, text string) []byte {
	var encoded bytes.Buffer
	var w io.WriteCloser
	switch encoding {
	case "gzip":
		w = gzip.NewWriter(&encoded)
	case "deflate":
		w = zlib.NewWriter(&encoded)
	case "zstd":
		w, _ = zstd.NewWriter(&encoded)
	default:
		return []byte(text)
	}
	_, _ = io.WriteString(w, text)
	w.Close()
	return encoded.Bytes()
}

func TestOutcomeInTheBody(t *testing.T) {
	const (
		ok       = "success: {json: {ok: true}}"
		graphQL  = `success: {json: {data.login: {token: "*"}, errors: null}}`
		link     = `success: {contains: '<a href="/logout">'}`
		pending  = `success: {status: 200, sets_cookie: session}, second_factor: {match: {path: /code}, pending: {json: {next: code}}}`
		trusted  = "trusted"
		refunded = "refunded"
		charged  = "charged"
	)
	padding := strings.Repeat(" ", evidence.MaxBody)
	for name, test := range map[string]struct{ policy, sent, encoding, body, want string }{
		"true":                  {ok, "", "", `{"ok":true}`, trusted},
		"false":                 {ok, "", "", `{"ok":false}`, charged},
		"a string":              {ok, "", "", `{"ok":"true"}`, charged},
		"nested elsewhere":      {ok, "", "", `{"sent":{"ok":true}}`, charged},
		"an object":             {ok, "", "", `{"ok":{}}`, charged},
		"not JSON":              {ok, "", "", `{"ok":true`, charged},
		"no body":               {ok, "", "", "", charged},
		"gzip":                  {ok, "", "gzip", `{"ok":true}`, trusted},
		"deflate":               {ok, "", "deflate", `{"ok":true}`, trusted},
		"zstd":                  {ok, "", "zstd", `{"ok":true}`, trusted},
		"an unknown encoding":   {ok, "", "br", `{"ok":true}`, charged},
		"too long":              {ok, "", "", `{"ok":true}` + padding + padding, charged},
		"too long once decoded": {ok, "", "gzip", `{"ok":true}` + padding, charged},
		"a token":               {graphQL, "", "", `{"data":{"login":{"token":"t"}}}`, trusted},
		"an empty token":        {graphQL, "", "", `{"data":{"login":{"token":""}}}`, charged},
		"errors":                {graphQL, "", "", `{"data":{"login":{"token":"t"}},"errors":[{}]}`, charged},
		"one of two numbers":    {"success: {json: {results.0.code: [0, 200]}}", "", "", `{"results":[{"code":200}]}`, trusted},
		"text":                  {link, "", "gzip", `<a href="/logout">` + padding, trusted},
		"text past the bound":   {link, "", "", padding + `<a href="/logout">`, charged},
		"text that was sent":    {link, "&next=%3Ca+href%3D%22/logout%22%3E", "", `<a href="/logout">`, charged},
		"neutral":               {ok + ", neutral: {contains: Maintenance}", "", "", "Maintenance", refunded},
		"neutral that was sent": {ok + ", neutral: {contains: Maintenance}", "&next=%4daintenance", "", "Maintenance", charged},
		"pending":               {pending, "", "", `{"next":"code"}`, refunded},
		"not pending":           {pending, "", "", `{"next":"home"}`, trusted},
		"perhaps pending":       {pending, "", "br", `{"next":"code"}`, charged},
	} {
		t.Run(name, func(t *testing.T) {
			s, encoded := newSite(t, bodyLogin(test.policy), nil), encode(test.encoding, test.body)
			s.handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if got := r.Header.Get("Accept-Encoding"); got != "gzip;q=0.5, zstd" {
					t.Errorf("the app was offered %q", got)
				}
				w.Header()["Set-Cookie"], w.Header()["Content-Encoding"] = []string{"session=new"}, []string{test.encoding}
				w.WriteHeader(http.StatusOK)
				for piece := range slices.Chunk(encoded, len(encoded)/3+1) {
					_, _ = w.Write(piece)
					_ = http.NewResponseController(w).Flush()
				}
			})
			c := s.stranger()
			c.header.Set("Accept-Encoding", "br, gzip;q=0.5, zstd, *")
			r, got := c.send("POST", "/session", formType, credentials("alice", "x")+test.sent).want(http.StatusOK), refunded
			if strings.Contains(strings.Join(r.Result().Header["Set-Cookie"], " "), "weir_device_") {
				got = trusted
			} else if s.explain("alice", "").Failures == 1 {
				got = charged
			}
			if got != test.want || !bytes.Equal(r.Body.Bytes(), encoded) {
				t.Errorf("%s, want %s; %d of %d bytes came", got, test.want, r.Body.Len(), len(encoded))
			}
		})
	}
}

func TestFormIsNotNeutralBesideASession(t *testing.T) {
	s := newSite(t, bodyLogin("success: {status: 303, sets_cookie: session}, neutral: {status: 200}"), nil)
	c := s.stranger()
	c.cookies["csrf"] = "x"
	c.login("alice", "guess").want(http.StatusOK)
	s.wantFailures("alice", 0)
	c.cookies["session"] = "mine"
	c.login("alice", "guess").want(http.StatusOK)
	s.wantFailures("alice", 1)
}
