package apptest

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/textproto"
	"net/url"
	"os"
	"strings"
	"testing"
	"time"
)

// startMailServer returns the port of an SMTP server that does nothing but check carol's
// password, and note each check in a file.
func startMailServer(t *testing.T, checked string) (port string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	log, err := os.OpenFile(checked, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		listener.Close()
		log.Close()
	})
	reply := func(command string) string {
		encoded, isAuth := strings.CutPrefix(command, "AUTH PLAIN ")
		if !isAuth {
			return "250-mail\r\n250 AUTH PLAIN"
		}
		plain, _ := base64.StdEncoding.DecodeString(encoded)
		password, isCarol := strings.CutPrefix(string(plain), "\x00carol@example.com\x00")
		if isCarol {
			fmt.Fprintln(log, "carol", password)
		}
		if isCarol && password == carolPassword {
			return "235 Welcome"
		}
		return "535 Wrong"
	}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				lines := textproto.NewConn(conn)
				for err := lines.PrintfLine("220 mail"); err == nil; {
					var command string
					if command, err = lines.ReadLine(); err == nil {
						err = lines.PrintfLine("%s", reply(command))
					}
				}
			}()
		}
	}()
	_, port, _ = net.SplitHostPort(listener.Addr().String())
	return port
}

// verifyOpenID leaves a browser with an OpenID that Gitea has verified and knows no account for.
func verifyOpenID(b *browser, gitea app) {
	b.t.Helper()
	const version = "http://specs.openid.net/auth/2.0"
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			fmt.Fprintf(w, "ns:%s\nis_valid:true\n", version)
			return
		}
		w.Header().Set("Content-Type", "application/xrds+xml")
		fmt.Fprintf(w, `<XRDS><XRD><Service><Type>%s/signon</Type><URI>http://%s/endpoint</URI></Service></XRD></XRDS>`, version, r.Host)
	}))
	defer provider.Close()
	assertion := url.Values{}
	for name, value := range map[string]string{
		"ns": version, "mode": "id_res", "op_endpoint": provider.URL + "/endpoint", "return_to": gitea.url + "/user/login/openid",
		"claimed_id": provider.URL + "/me", "identity": provider.URL + "/me", "assoc_handle": "handle", "sig": "signature",
		"response_nonce": time.Now().UTC().Format(time.RFC3339) + rand.Text(),
		"signed":         "op_endpoint,return_to,response_nonce,assoc_handle,claimed_id,identity",
	} {
		assertion.Set("openid."+name, value)
	}
	b.get("/user/login/openid?" + assertion.Encode()).want(http.StatusSeeOther)
}
