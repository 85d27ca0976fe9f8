package apptest

import (
	"bufio"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/weir/weir/login"
)

var (
	seed      = flag.Uint64("seed", 1, "the seed of the mutations")
	mutations = flag.Int("mutations", 20, "how many mutations of each way in to send")
)

type pair struct{ name, value string }

// wayIn is a request that makes an app check a password.
type wayIn struct {
	method, path, query string
	// nameField and passwordField are empty for Basic. The app also knows nameField as alias.
	nameField, passwordField, alias string
	headers, fields                 []pair
}

// guess is a wayIn with a name and a password, as mutations change it.
type guess struct {
	wayIn
	*rand.Rand
	account, password string
	// insider holds the headers with which another user is signed in.
	insider []pair

	scheme    string // formats the value of Authorization
	base64    *base64.Encoding
	kind      string // replaces the Content-Type
	encode    func([]pair) (kind, body string)
	decoy     *pair // one more field, before or after the others
	inQuery   bool
	isChunked bool
}

func pick[T any](g *guess, choices ...T) T { return choices[g.IntN(len(choices))] }

// Each mutation is a way in which two servers may read one request differently.
var (
	anyMutations = []func(*guess){
		func(g *guess) { g.headers = append(g.headers, pick(g, g.insider...)) },
		func(g *guess) { g.headers = append(g.headers, g.insider...) },
		func(g *guess) {
			name := g.account
			g.account = pick(g, strings.ToUpper(name), " "+name, name+"\t", name+"\u00a0", name+"\u0085", "\u3000"+name, name+"\x00", name+"%41", "<i>"+name,
				strings.NewReplacer("i", "İ", "l", "ｌ").Replace(name), strings.Replace(name, "a", "á", 1), strings.Replace(name, "c", `\c`, 1))
		},
		func(g *guess) {
			path, last := g.path, strings.LastIndex(strings.TrimSuffix(g.path, "/"), "/")
			g.path = pick(g, "/"+path, path+"/", path+"//", strings.TrimSuffix(path, "/"), strings.ToUpper(path), "/."+path, "/x/.."+path, path+";x", path+"/x", path+"%2f", path+"%00",
				path[:last+1]+"/"+path[last+1:], "/index.php"+path, strings.Replace(path, "i", "%69", 1), strings.Replace(path, "e", "%65", 1), "http://127.0.0.1"+path)
		},
		func(g *guess) { g.method = pick(g, "GET", "HEAD", "POST", "post", "PUT", "PATCH", "DELETE", "OPTIONS") },
		func(g *guess) {
			g.headers = append(g.headers, pair{"X-HTTP-Method-Override", pick(g, "GET", "POST", "DELETE")})
		},
		func(g *guess) {
			g.query += pick(g, "&action=login", "&action=x", "&redirect_to=/", "&next=/", "&reauth=1", "&_method=GET", "&token=x", "&_envelope=1", "&_jsonp=f")
		},
		func(g *guess) {
			g.headers = append(g.headers, pick(g, pair{"Connection", "Authorization, Cookie"}, pair{"X-Gitea-OTP", "123456"}, pair{"Upgrade", "websocket"}))
		},
	}
	basicMutations = []func(*guess){
		func(g *guess) {
			space := func() string { return pick(g, "", "", " ", "\t", "\u00a0", "\u0085", "\u2003", "\u3000", "\xa0") }
			g.scheme = space() + pick(g, "Basic", "basic", "BASIC", "Baſic", "Bearer") + cmp.Or(space(), " ") + "%s" + space()
		},
		func(g *guess) {
			g.scheme = pick(g, "\u00a0Basic %s", "Bearer x, Basic %s", "Basic %s,", `Basic "%s"`, "Basic !%s", "Basic\r\n %s")
		},
		func(g *guess) { g.base64 = pick(g, base64.RawStdEncoding, base64.URLEncoding) },
		func(g *guess) { g.password += pick(g, ":x", " ", "\x00x", "é") },
		func(g *guess) {
			other := pair{"Authorization", pick(g, basic("decoy", "x"), basic("bob", bobPassword), "Bearer x", "")}
			g.headers = append(g.headers, other)
		},
	}
	formMutations = []func(*guess){
		func(g *guess) { g.encode = pick(g, asMultipart, asJSON, asSemicolons) },
		func(g *guess) { g.inQuery = true },
		func(g *guess) { g.isChunked = true },
		func(g *guess) {
			g.kind = pick(g, "text/plain", "application/json", "APPLICATION/X-WWW-FORM-URLENCODED", formType+"; charset=utf-16", formType+"; charset=iso-8859-1", formType+",json", "text/json; x="+formType)
		},
		func(g *guess) {
			g.decoy = &pair{g.nameField, "decoy"}
			g.nameField = pick(g, g.nameField, strings.ToUpper(g.nameField), " "+g.nameField, g.nameField+"\x00", g.nameField+"[]", strings.Replace(g.nameField, "_", ".", 1))
		},
		func(g *guess) {
			g.decoy, g.nameField, g.encode = &pair{g.nameField, "decoy"}, cmp.Or(g.alias, g.nameField), asJSON
		},
		func(g *guess) { g.query += "&" + url.QueryEscape(g.nameField) + "=decoy" },
		func(g *guess) { g.decoy = &pair{g.passwordField, pick(g, "", "x", bobPassword)} },
		func(g *guess) { g.fields = append(g.fields, slices.Repeat([]pair{{"a", "1"}}, 1000)...) },
	}
)

const formType = "application/x-www-form-urlencoded"

func asForm(fields []pair) (kind, body string) {
	var pairs []string
	for _, field := range fields {
		pairs = append(pairs, url.QueryEscape(field.name)+"="+url.QueryEscape(field.value))
	}
	return formType, strings.Join(pairs, "&")
}

func asSemicolons(fields []pair) (kind, body string) {
	kind, body = asForm(fields)
	return kind, strings.ReplaceAll(body, "&", ";")
}

func asMultipart(fields []pair) (kind, body string) {
	for _, field := range fields {
		body += "--b\r\nContent-Disposition: form-data; name=\"" + field.name + "\"\r\n\r\n" + field.value + "\r\n"
	}
	return "multipart/form-data; boundary=b", body + "--b--\r\n"
}

func asJSON(fields []pair) (kind, body string) {
	var members []string
	for _, field := range fields {
		name, _ := json.Marshal(field.name)
		value, _ := json.Marshal(field.value)
		members = append(members, fmt.Sprintf("%s:%s", name, value))
	}
	return "application/json", "{" + strings.Join(members, ",") + "}"
}

// text returns the request as it goes on the wire, which net/http's client would tidy.
func (g *guess) text(host, address string) string {
	headers, query, body := slices.Clone(g.headers), g.query, ""
	if g.passwordField == "" {
		value := fmt.Sprintf(g.scheme, g.base64.EncodeToString([]byte(g.account+":"+g.password)))
		headers = slices.Insert(headers, g.IntN(len(headers)+1), pair{"Authorization", value})
	} else {
		fields := append(slices.Clone(g.fields), pair{g.nameField, g.account}, pair{g.passwordField, g.password})
		if g.inQuery {
			_, moved := asForm(fields[len(g.fields):])
			query, fields = query+"&"+moved, fields[:len(g.fields)]
		}
		if g.decoy != nil {
			fields = slices.Insert(fields, pick(g, 0, len(fields)), *g.decoy)
		}
		var kind string
		kind, body = g.encode(fields)
		headers = append(headers, pair{"Content-Type", cmp.Or(g.kind, kind)})
	}
	length := pair{"Content-Length", fmt.Sprint(len(body))}
	if g.isChunked && body != "" {
		length, body = pair{"Transfer-Encoding", "chunked"}, fmt.Sprintf("%x\r\n%s\r\n0\r\n\r\n", len(body), body)
	}
	text := g.method + " " + strings.TrimSuffix(g.path+"?"+strings.TrimPrefix(query, "&"), "?") + " HTTP/1.1\r\n"
	for _, header := range append(headers, length, pair{"Host", host}, pair{"X-Forwarded-For", address}) {
		text += header.name + ": " + header.value + "\r\n"
	}
	return text + "\r\n" + body
}

func (g *gateway) sendRaw(request string) (status int) {
	g.t.Helper()
	conn, err := net.Dial("tcp", g.Listen)
	if err != nil {
		g.t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	_, _ = io.WriteString(conn, request) // a refusal may come before all is sent
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		g.t.Fatalf("%v, for\n%.1000q", err, request)
	}
	conn.Close()
	response.Body.Close()
	return response.StatusCode
}

// audit sends wrong passwords for the victim by each way in, first plainly and then mutated.
// The app is the judge: whenever it has checked one, the guard must have charged the victim.
// No wrong password may earn trust.
func (g *gateway) audit(judge app, victim string, insider []pair, ways ...wayIn) {
	g.t.Helper()
	for n, way := range ways {
		checked, random := 0, rand.New(rand.NewPCG(*seed, uint64(n)))
		all := slices.Concat(anyMutations, basicMutations)
		if way.passwordField != "" {
			all = slices.Concat(anyMutations, formMutations)
		}
		for i := range 1 + *mutations {
			address := g.browser().address
			password := fmt.Sprintf("guess%dx", g.clients) // a new one, or an earlier check would pass for this one's
			try := guess{wayIn: way, Rand: random, account: victim, password: password, insider: insider, scheme: "Basic %s", base64: base64.StdEncoding, encode: asForm}
			try.headers, try.fields = slices.Clone(way.headers), slices.Clone(way.fields)
			if i > 0 { // each mutation in turn, and from the second round on with others
				all[i%len(all)](&try)
			}
			for range try.IntN(1 + min(i/len(all), 2)) {
				pick(&try, all...)(&try)
			}
			request := try.text(g.Listen, address)
			status, standing := g.sendRaw(request), g.operate("explain", victim, address)
			switch wasChecked := judge.hasChecked(victim, password); {
			case standing.NewClient.Lane != login.Stranger:
				g.t.Errorf("with -seed %d, a wrong password got %d and earned trust:\n%.1000q", *seed, status, request)
			case wasChecked && standing.Failures == 0:
				g.t.Errorf("with -seed %d, the app checked a password that got %d and was not charged:\n%.1000q", *seed, status, request)
			case wasChecked:
				checked++
			case i == 0:
				g.t.Errorf("the app did not check the plain request, which got %d:\n%q", status, request)
			}
			g.operate("reset", victim, "")
		}
		g.t.Logf("%s %s: the app checked %d of %d passwords", way.method, way.path, checked, 1+*mutations)
	}
}

// cookies returns the header with which a browser would send its cookies.
func (b *browser) cookies() pair {
	site, _ := url.Parse(b.URL)
	var pairs []string
	for _, cookie := range b.client.Jar.Cookies(site) {
		pairs = append(pairs, cookie.Name+"="+cookie.Value)
	}
	return pair{"Cookie", strings.Join(pairs, "; ")}
}
