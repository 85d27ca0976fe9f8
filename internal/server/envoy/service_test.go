package envoy

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/codes"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/redistest"
	"github.com/weir/weir/redisstore"
	"github.com/weir/weir/weirtest"
)

func onRedis(t *testing.T, url, prefix string, options ...redisstore.Option) *rig {
	clock := weirtest.NewClock(start)
	options = append([]redisstore.Option{redisstore.WithPrefix(prefix), redisstore.WithTimeout(time.Minute)}, options...)
	st, err := redisstore.Open(t.Context(), url, append(options, redisstore.WithClock(clock))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	return newRigWith(t, clock, Options{Store: st}, counting)
}

func TestTimelinesOnRedis(t *testing.T) {
	url := redistest.Start(t).URL()
	for name, run := range timelines {
		t.Run(name, func(t *testing.T) { run(onRedis(t, url, strings.ReplaceAll(name, " ", "-"))) })
	}
}

func TestTwoInstancesAdmitExactlyTheLimit(t *testing.T) {
	url := redistest.Start(t).URL()
	rigs := []*rig{onRedis(t, url, "both"), onRedis(t, url, "both")}
	var callers sync.WaitGroup
	var admitted atomic.Int32
	for i := range 100 {
		callers.Go(func() {
			if response, _ := rigs[i%2].client.ShouldRateLimit(t.Context(), request("group", "route")); response.GetOverallCode() == rls.RateLimitResponse_OK {
				admitted.Add(1)
			}
		})
	}
	if callers.Wait(); admitted.Load() != 3 {
		t.Errorf("%d calls were admitted", admitted.Load())
	}
	rigs[0].expect("ok: 7", "group +0")
}

func TestOutages(t *testing.T) {
	node := redistest.Start(t)
	brief := redisstore.WithTimeout(time.Second)
	local, deny := onRedis(t, node.URL(), "local", brief), onRedis(t, node.URL(), "deny", brief, redisstore.WithOutage(redisstore.Deny))
	node.Kill()
	local.expect("ok: 0", "route +3")
	local.expect("retry 45: over", "route")
	if _, err := deny.client.ShouldRateLimit(t.Context(), request("route")); status.Code(err) != codes.Unavailable {
		t.Errorf("got %v", err)
	}
}

func TestMetrics(t *testing.T) {
	r := newRig(t, counting)
	for range 4 {
		r.send(request("group", "route", "trial"))
	}
	counts := r.service.binder.observer.Counts()
	for name, want := range map[string]telemetry.Counts{
		"envoy/edge/group": {Admitted: 3}, "envoy/edge/route": {Admitted: 3, Refused: 1}, "envoy/edge/trial": {Admitted: 1, WouldRefuse: 3},
	} {
		if counts[name] != want {
			t.Errorf("%s: got %+v, want %+v", name, counts[name], want)
		}
	}
}

func TestTokenGuardsDecisionsButNotHealth(t *testing.T) {
	r := newRig(t, counting)
	r.reload(counting, "a-long-token")
	for sent, want := range map[string]codes.Code{"": codes.Unauthenticated, "Bearer wrong": codes.Unauthenticated, "Bearer a-long-token": codes.OK} {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", sent)
		if _, err := r.client.ShouldRateLimit(ctx, request("route")); status.Code(err) != want {
			t.Errorf("%q: got %v", sent, err)
		}
	}
	health := healthpb.NewHealthClient(dial(t, r.addr, nil))
	for _, name := range []string{"", "ratelimit", "envoy.service.ratelimit.v3.RateLimitService"} {
		if answer, err := health.Check(t.Context(), &healthpb.HealthCheckRequest{Service: name}); answer.GetStatus() != healthpb.HealthCheckResponse_SERVING {
			t.Errorf("the health of %q: got %v, %v", name, answer, err)
		}
	}
	r.reload(counting, "")
	r.expect("ok: 2", "route +0")
}

func TestShutdownTellsAHealthWatchAndOutlastsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, counting)
	watch, err := healthpb.NewHealthClient(dial(t, r.addr, nil)).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	if err == nil {
		_, err = watch.Recv()
	}
	if err != nil {
		t.Fatal(err)
	}
	r.service.Shutdown(context.Background())
	if answer, err := watch.Recv(); answer.GetStatus() == healthpb.HealthCheckResponse_SERVING {
		t.Errorf("got %v, %v", answer, err)
	}
}

// selfSigned writes a certificate that serves as the server's, the client's and the authority's.
func selfSigned(t *testing.T, dir string) *tls.Config {
	public, private, _ := ed25519.GenerateKey(nil)
	template := &x509.Certificate{
		NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	if err != nil {
		t.Fatal(err)
	}
	key, _ := x509.MarshalPKCS8PrivateKey(private)
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	write(t, dir, "both.pem", string(certificate)+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: private}}}
}

func TestTheBinaryWithClientCertificatesAReloadAndARestart(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	secure := selfSigned(t, dir)
	const file = "domain: edge\ndescriptors: [{key: user, rate_limit: {rate: %d/day, algorithm: sliding}}]"
	write(t, dir, "descriptors/edge.yaml", fmt.Sprintf(file, 5))
	weir := binarytest.Serve(t, fmt.Sprintf("envoy: {listen: $ENVOY, descriptors: %q, tls: {cert: %q, key: %[2]q, client_ca: %[2]q}}",
		filepath.Join(dir, "descriptors"), filepath.Join(dir, "both.pem")))
	connect := func(secure *tls.Config) *rig {
		return &rig{t: t, client: rls.NewRateLimitServiceClient(dial(t, weir.Envoy, secure))}
	}

	for _, stranger := range []*tls.Config{nil, {RootCAs: secure.RootCAs}} {
		if _, err := connect(stranger).client.ShouldRateLimit(t.Context(), request("user=bob")); status.Code(err) != codes.Unavailable {
			t.Errorf("a caller without a certificate: got %v", err)
		}
	}
	connect(secure).expect("ok: 4", "user=bob")
	weir.AwaitLog(t, "policy reloaded", func() { write(t, dir, "descriptors/edge.yaml", fmt.Sprintf(file, 9)) })
	connect(secure).expect("ok: 7", "user=bob")
	weir.Stop(t)
	weir.Start(t)
	connect(secure).expect("ok: 6", "user=bob")
}
