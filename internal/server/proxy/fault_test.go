package proxy

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weir/weir/internal/testutil/testenv"
)

func TestAnUnreachableUpstreamGives502(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.frontOf(testenv.FreeAddr(t))
		answer, _ := f.ask(post)
		t.equal("the status", answer.StatusCode, 502)
		t.equal("Reached", (<-f.failures).Reached, false)
	})
}

func TestABadAnswerGives502(t *testing.T) {
	bothPaths(t, func(t rig) {
		for name, text := range map[string]string{
			"nothing":            "",
			"not HTTP":           "SSH-2.0-OpenSSH\r\n",
			"half a header":      "HTTP/1.1 200 OK\r\nContent-Le",
			"status 42":          "HTTP/1.1 042 What\r\nContent-Length: 0\r\n\r\n",
			"two lengths":        "HTTP/1.1 200 OK\r\nContent-Length: 1\r\nContent-Length: 2\r\n\r\nok",
			"an unasked upgrade": "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: h2c\r\n\r\n",
			"a huge header":      "HTTP/1.1 200 OK\r\nX: " + strings.Repeat("x", 2*maxAnswerHeader) + "\r\n\r\n",
		} {
			f := t.answering(text)
			if answer, _ := f.ask(get); answer.StatusCode != http.StatusBadGateway || !(<-f.failures).Reached {
				t.Errorf("%s gave %d, want 502 with Reached", name, answer.StatusCode)
			}
		}
	})
}

func TestASlowUpstreamGives504(t *testing.T) {
	bothPaths(t, func(t rig) {
		for _, t.timeout = range []time.Duration{watchDelay / 2, 3 * watchDelay} {
			for _, begun := range []string{"", "HTTP/1.1 200 OK\r\nHalf"} {
				f := t.scripted(func(_ int, c wire) {
					c.request()
					c.say(begun)
					c.request()
				})
				answer, _ := f.ask(get)
				t.equal("the status", answer.StatusCode, 504)
			}
		}
	})
}

func TestAnUpstreamThatStopsReadingGives504(t *testing.T) {
	bothPaths(t, func(t rig) {
		t.timeout = 100 * time.Millisecond
		f := t.scripted(func(int, wire) { <-t.Context().Done() })
		go keepSending(f.send("POST / HTTP/1.1\r\nHost: site\r\nContent-Length: 99999999999\r\n\r\n"))
		t.equal("the status", (<-f.failures).Status, 504)
	})
}

func keepSending(c wire) {
	for block := make([]byte, 64<<10); ; {
		if _, err := c.Write(block); err != nil {
			return
		}
	}
}

func TestTheTimeoutDoesNotCoverTheBody(t *testing.T) {
	bothPaths(t, func(t rig) {
		t.timeout = 2 * time.Second
		_, body := t.scripted(func(_ int, c wire) {
			c.request()
			c.say(ok[:len(ok)-1])
			time.Sleep(t.timeout + 5*watchDelay) // sockets' deadlines follow no fake clock
			c.say("k")
		}).ask(get)
		t.equal("the body", body, "ok")
	})
}

func TestABrokenAnswerDoesNotLookWhole(t *testing.T) {
	bothPaths(t, func(t rig) {
		for _, text := range []string{"Content-Length: 9\r\n\r\nhalf", "Transfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"} {
			f := t.answering("HTTP/1.1 200 OK\r\n" + text)
			_, err := io.ReadAll(f.header(f.send(get)).Body)
			t.equal("the error", err, io.ErrUnexpectedEOF)
		}
	})
}

func TestABrokenUploadIsTheClientsFault(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.handled(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body) })
		answer, _ := f.ask("POST / HTTP/1.1\r\nHost: site\r\nTransfer-Encoding: chunked\r\n\r\nnonsense\r\n")
		t.equal("the status", answer.StatusCode, 400)
		f.send(post[:len(post)-1]).Close()
		<-f.failures
		t.equal("the upstream is blamed", (<-f.failures).Status >= 500, false)
	})
}

func TestAnEarlyAnswerReachesAClientThatIsStillSending(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.scripted(func(_ int, c wire) {
			_, _ = http.ReadRequest(c.in)
			c.say("HTTP/1.1 413 Too Large\r\nContent-Length: 2\r\nConnection: close\r\n\r\nno")
			_, _ = io.Copy(io.Discard, c)
		})
		for _, request := range []string{post, "POST / HTTP/1.1\r\nHost: site\r\nContent-Length: 9999999\r\n\r\n" + strings.Repeat("x", 9999)} {
			answer, body := f.ask(request)
			t.equal("the answer", fmt.Sprint(answer.StatusCode, body), "413no")
		}
	})
}

func TestAStaleConnectionIsNotUsed(t *testing.T) {
	bothPaths(t, func(t rig) {
		for _, parting := range []string{"", "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nstray"} {
			idle, gone := make(chan bool), make(chan bool)
			f := t.scripted(func(nth int, c wire) {
				c.request()
				c.say(ok)
				if nth == 0 {
					<-idle
					c.say(parting)
					_ = closeWrite(c.Conn)
					if !t.fastPath {
						c.request() // the Transport notices by itself, and hangs up
					}
					close(gone)
				}
			})
			c := f.send(get)
			t.expect(f.header(c).Body, "ok")
			close(idle)
			<-gone
			if t.fastPath {
				f.awaitReadable()
			}
			c.say(post)
			t.expect(f.header(c).Body, "ok")
		}
	})
}

// awaitReadable waits until the upstream's hanging up has reached the one pooled connection.
func (f *front) awaitReadable() {
	p := f.upstream.only().fastPath
	if !canProbe {
		return
	}
	var c *conn
	testenv.Eventually(f.t, "a pooled connection", func() bool { c = p.take(); return c != nil })
	f.t.must(c.socket.SetReadDeadline(time.Time{}))
	_, _ = c.socket.Read(make([]byte, 1))
	p.put(c)
}

func TestOnlyASafeRequestIsSentTwice(t *testing.T) {
	bothPaths(t, func(t rig) {
		const keyed = "POST / HTTP/1.1\r\nHost: site\r\nIdempotency-Key: 1\r\n\r\n" // which the upstream may know nothing of
		for request, want := range map[string]string{get: "200 3", post: "502 2", keyed: "502 2"} {
			var received atomic.Int32
			f := t.scripted(func(_ int, c wire) {
				c.request()
				received.Add(1)
				c.say(ok)
				if c.request() != nil { // and hangs up without an answer
					received.Add(1)
				}
			})
			c := f.send(get + request)
			t.expect(f.header(c).Body, "ok")
			t.equal("the status and requests received", fmt.Sprint(f.header(c).StatusCode, received.Load()), want)
		}
	})
}

func TestAClientsLeavingReachesTheUpstream(t *testing.T) {
	bothPaths(t, func(t rig) {
		for _, begun := range []string{"", "HTTP/1.0 200 OK\r\n\r\nevent"} {
			asked, dropped := make(chan bool), make(chan bool)
			f := t.scripted(func(_ int, c wire) {
				c.request()
				c.say(begun)
				close(asked)
				c.request()
				close(dropped)
			})
			c := f.send(get)
			<-asked
			if begun != "" {
				t.expect(f.header(c).Body, "event")
			}
			c.Close()
			select {
			case <-dropped:
			case <-time.After(t.timeout / 2):
				t.Fatal("the upstream's connection is still open")
			}
			if begun == "" {
				t.equal("the status", (<-f.failures).Status, StatusClientLeft)
			}
		}
	})
}

func TestConcurrentClientsGetTheirOwnAnswers(t *testing.T) {
	bothPaths(t, func(t rig) {
		f := t.handled(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.URL.Path) })
		var clients sync.WaitGroup
		for client := range 16 {
			clients.Go(func() {
				for i := range 50 {
					path := fmt.Sprintf("/%d/%d", client, i)
					answer, err := f.Client().Get(f.URL + path)
					if err != nil {
						t.Error(err)
						return
					}
					body, _ := io.ReadAll(answer.Body)
					answer.Body.Close()
					t.equal("the answer", string(body), path)
				}
			})
		}
		clients.Wait()
	})
}

func TestASweepClosesWhatNobodyTookSinceTheLast(t *testing.T) {
	t.Parallel()
	w := rig{t, true, time.Minute}
	p := &pool{endpoint: endpoint{network: "tcp", addr: w.answering(ok).Listener.Addr().String()}}
	for range 3 {
		c, err := p.dial(t.Context())
		w.must(err)
		p.put(c)
	}
	p.sweep()
	p.put(p.take())
	p.sweep()
	w.equal("idle connections", len(p.idle), 1)
	p.sweep()
	w.equal("idle connections and the sweeper", fmt.Sprint(len(p.idle), p.sweeper), "0 <nil>")
}
