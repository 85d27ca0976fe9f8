package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestTheTargetArrivesAsSent(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.handled(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host, r.RequestURI) })
		for _, target := range []string{"/", "/a%2Fb", "/a%2fb|c", "//a//b%2F", "/a/../b/.", "/é", "/a;b=c?d=1;e=%zz", "/a?", "/%41"} {
			_, got := f.ask("GET " + target + " HTTP/1.1\r\nHost: site\r\n\r\n")
			t.equal("the target", got, "site"+target)
		}
	})
}

func TestOnlyEndToEndHeadersPass(t *testing.T) {
	bothPaths(t, func(t rig) {
		seen := make(chan http.Header, 1)
		f := t.scripted(func(_ int, c wire) {
			seen <- c.request().Header
			c.say("HTTP/1.1 200 OK\r\nConnection: X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=5\r\nDate: today\r\n" +
				"Set-Cookie: a=1\r\nSet-Cookie: b=2\r\nContent-Length: 6\r\n\r\n<html>")
		})
		answer, _ := f.ask("GET / HTTP/1.1\r\nHost: site\r\nConnection: x-hop, keep-alive\r\nX-Hop: 1\r\n" +
			"Proxy-Authorization: secret\r\nTE: gzip, trailers\r\nX-Kept: 1\r\nX-Kept: 2\r\n\r\n")
		t.equal("the upstream's header", fmt.Sprint(<-seen), "map[Te:[trailers] X-Kept:[1 2]]")
		t.equal("the client's header", fmt.Sprint(answer.Header), "map[Content-Length:[6] Date:[today] Set-Cookie:[a=1 b=2]]")
	})
}

func TestNoUpgradeCarriesHTTPPastTheLimits(t *testing.T) {
	for offered, want := range map[string]string{"websocket": "websocket", "h2c": "", "H2C": "", "websocket, h2c": "", "TLS/1.0": "", "HTTP/2.0": ""} {
		header := http.Header{"Connection": {"keep-alive, Upgrade"}, "Upgrade": {offered}}
		if DropHopByHop(header); header.Get("Upgrade") != want {
			t.Errorf("an upgrade to %q became %q, want %q", offered, header.Get("Upgrade"), want)
		}
	}
}

func TestBodiesOfEverySize(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.handled(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			w.Header().Set("Length", r.Header.Get("Content-Length"))
			_, _ = w.Write(body)
		})
		for _, size := range []int{0, 1, maxHeldBody, maxHeldBody + 1, 3 << 20} {
			sent := strings.Repeat("0123456789", size/10+1)[:size]
			answer, got := f.ask(fmt.Sprintf("POST / HTTP/1.1\r\nHost: site\r\nContent-Length: %d\r\n\r\n%s", size, sent))
			t.equal("the length upstream", answer.Header.Get("Length"), fmt.Sprint(size))
			t.equal(fmt.Sprint("the echo of ", size, " bytes is whole"), got == sent, true)
		}
	})
}

func TestAnswersWithoutABodyLeaveTheConnectionInStep(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.scripted(func(nth int, c wire) {
			for _, answer := range []string{"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n", "HTTP/1.1 204 No Content\r\n\r\n",
				"HTTP/1.1 304 Not Modified\r\nContent-Length: 99\r\n\r\n", fmt.Sprint("HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n", nth)} {
				c.request()
				c.say(answer)
			}
		})
		c := f.send("HEAD / HTTP/1.1\r\nHost: site\r\n\r\n" + get + get + get)
		t.equal("HEAD's length", f.header(c).ContentLength, int64(99))
		t.equal("the status", f.header(c).StatusCode, 204)
		t.equal("the status", f.header(c).StatusCode, 304)
		t.expect(f.header(c).Body, "0")
	})
}

func TestInterimAnswersPass(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.answering("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n" + ok)
		c := f.send(get)
		hints, final := f.header(c), f.header(c)
		t.equal("the hint", fmt.Sprint(hints.StatusCode, hints.Header), "103 map[Link:[</a.css>]]")
		t.equal("the final answer", fmt.Sprint(final.StatusCode, final.Header["Link"]), "200 []")
		t.equal("HTTP/1.0's first status", f.header(f.send("GET / HTTP/1.0\r\n\r\n")).StatusCode, 200)
	})
}

func TestExpectContinue(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.handled(func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
		c := f.send("POST / HTTP/1.1\r\nHost: site\r\nExpect: 100-continue\r\nContent-Length: 4\r\n\r\n")
		t.equal("the first status", f.header(c).StatusCode, 100)
		c.say("body")
		t.expect(f.header(c).Body, "body")
	})
}

func TestTrailersPassBothWays(t *testing.T) {
	bothPaths(t, func(t rig) {
		for _, announce := range []string{"Trailer: Sum\r\n", ""} {
			answer, body := t.answering("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n" + announce + "\r\n2\r\nok\r\n0\r\nSum: 7\r\n\r\n").ask(get)
			t.equal("the body and trailer", fmt.Sprint(body, answer.Trailer), "okmap[Sum:[7]]")
		}
		_, got := t.handled(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, string(body), r.Trailer)
		}).ask("POST / HTTP/1.1\r\nHost: site\r\nTransfer-Encoding: chunked\r\nTrailer: Sum\r\n\r\n2\r\nup\r\n0\r\nSum: 8\r\n\r\n")
		t.equal("the upload and trailer", got, "upmap[Sum:[8]]")
	})
}

func TestEachPieceIsRelayedAsItComes(t *testing.T) {
	bothPaths(t, func(t rig) {
		for _, pieces := range [][3]string{
			{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n", "3\r\none\r\n", "3\r\ntwo\r\n0\r\n\r\n"},
			{"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n", "one", "two"},
			{"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\n ", "one", "two"},
		} {
			next := make(chan string, 1)
			f := t.scripted(func(_ int, c wire) {
				c.request()
				for piece := range next {
					c.say(piece)
				}
			})
			next <- pieces[0]
			answer := f.header(f.send(get))
			if answer.ContentLength > 0 {
				t.expect(answer.Body, " ")
			}
			next <- pieces[1]
			t.expect(answer.Body, "one")
			next <- pieces[2]
			close(next)
			rest, err := io.ReadAll(answer.Body)
			t.must(err)
			t.equal("the rest", string(rest), "two")
		}
	})
}

func TestBodiesStreamBothWaysAtOnce(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.scripted(func(_ int, c wire) {
			r, _ := http.ReadRequest(c.in)
			c.say("HTTP/1.0 200 OK\r\n\r\n")
			_, _ = io.Copy(c, r.Body)
		})
		c := f.send("POST / HTTP/1.1\r\nHost: site\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n")
		echo := f.header(c).Body
		t.expect(echo, "one")
		c.say("3\r\ntwo\r\n0\r\n\r\n")
		t.expect(echo, "two")
	})
}

const upgrade = "GET / HTTP/1.1\r\nHost: site\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n"

func TestATunnelCarriesEarlyBytesAndAHalfClose(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.scripted(func(_ int, c wire) {
			c.request()
			c.say("HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\nhello ")
			_, _ = io.Copy(c, c.in)
			c.say(" bye")
		})
		c := f.send(upgrade + "early")
		t.equal("the protocol", f.header(c).Header.Get("Upgrade"), "echo")
		t.expect(c.in, "hello early")
		t.must(closeWrite(c.Conn))
		t.expect(c.in, " bye")
	})
}
