package proxy

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestAnHTTPSUpstreamIsVerifiedAndSpokenToInHTTP2(t *testing.T) {
	t.Parallel()
	w := way{t, false, time.Minute}
	upstream := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Proto, " ", r.Host, r.RequestURI) }))
	upstream.EnableHTTP2 = true
	upstream.StartTLS()
	defer upstream.Close()
	options := Options{"https", upstream.Listener.Addr().String(), time.Minute}

	answer, _ := w.frontFor(New(options)).ask(get)
	w.equal("the status for an unknown authority", answer.StatusCode, 502)

	trusting := New(options)
	trusting.standard.TLSClientConfig = upstream.Client().Transport.(*http.Transport).TLSClientConfig
	_, body := w.frontFor(trusting).ask("GET /a%2Fb?c HTTP/1.1\r\nHost: site\r\n\r\n")
	w.equal("the request", body, "HTTP/2.0 site/a%2Fb?c")
}
