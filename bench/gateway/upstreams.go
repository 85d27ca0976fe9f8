package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/weir/weir/bench/internal/rig"
)

const greeting = "Hello from the upstream."

// nginxUpstream answers with a line, or with a large file. It reads an upload before it answers.
func (r *race) nginxUpstream(scheme string) (url string, err error) {
	addr, secure := rig.FreeAddr(), ""
	if scheme == "https" {
		secure = fmt.Sprintf(" ssl; ssl_protocols TLSv1.3 TLSv1.2; ssl_certificate %s; ssl_certificate_key %[1]s", r.certificate)
	}
	url = scheme + "://" + addr
	_, err = r.Start(rig.AnyCore, addr, nginxWith(r.Suite, addr, "master_process off;", fmt.Sprintf(`server {
    listen %s;
    location / { return 200 %q; }
    location = %s { sendfile on; alias %s; }
    location = %s { client_body_buffer_size 2m; proxy_pass_request_body off; proxy_set_header Content-Length ""; proxy_pass %s/; }
  }`, addr+secure, greeting, downloadPath, r.File("large", strings.Repeat("x", largeSize)), uploadPath, url))...)
	return url, err
}

// upstreamDelay is an ordinary app's time to answer. Over enough connections it leaves the gateway as the bound.
const upstreamDelay = 25 * time.Millisecond

// delayedUpstream serves until the program ends.
func delayedUpstream(*race) (url string, err error) {
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(upstreamDelay)
		_, _ = io.WriteString(w, greeting)
	})).URL, nil
}
