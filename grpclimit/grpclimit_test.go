package grpclimit_test

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir"
	"github.com/weir/weir/grpclimit"
	"github.com/weir/weir/httplimit"
	"github.com/weir/weir/weirtest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serve runs gRPC's health service, which has a unary method and a stream, behind both interceptors.
func serve(t *testing.T, limiter *weir.Limiter, key grpclimit.Key, options ...httplimit.Option) string {
	t.Helper()
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpclimit.UnaryServerInterceptor(limiter, key, options...)),
		grpc.ChainStreamInterceptor(grpclimit.StreamServerInterceptor(limiter, key, options...)),
	)
	healthpb.RegisterHealthServer(server, health.NewServer())
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

func dial(t *testing.T, addr string, options ...grpc.DialOption) healthpb.HealthClient {
	t.Helper()
	conn := must(grpc.NewClient(addr, append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...))
	t.Cleanup(func() { conn.Close() })
	return healthpb.NewHealthClient(conn)
}

func check(ctx context.Context, client healthpb.HealthClient, pairs ...string) error {
	_, err := client.Check(metadata.AppendToOutgoingContext(ctx, pairs...), &healthpb.HealthCheckRequest{})
	return err
}

func watch(ctx context.Context, client healthpb.HealthClient) error {
	_, err := must(client.Watch(ctx, &healthpb.HealthCheckRequest{})).Recv()
	return err
}

func TestCallsStreamsAndHTTPRequestsShareATenantsCount(t *testing.T) {
	clock := weirtest.NewClock(time.Now())
	limiter := must(weir.New("api", weir.SlidingWindow(3, time.Minute), weir.WithClock(clock)))
	client, ctx := dial(t, serve(t, limiter, grpclimit.ByMetadata("x-tenant"))), metadata.AppendToOutgoingContext(t.Context(), "x-tenant", "acme")
	r := httptest.NewRequest(http.MethodGet, "/", nil)
	r.Header.Set("X-Tenant", "acme")
	httplimit.Middleware(limiter, httplimit.ByHeader("X-Tenant"))(http.NotFoundHandler()).ServeHTTP(httptest.NewRecorder(), r)

	var header metadata.MD
	must(client.Check(ctx, &healthpb.HealthCheckRequest{}, grpc.Header(&header)))
	if err := watch(ctx, client); err != nil || strings.Join(header.Get("ratelimit"), "") != `"api";r=1;t=60` {
		t.Fatalf("%v, %v", err, header)
	}
	clock.Advance(1500 * time.Millisecond)
	for _, err := range []error{check(ctx, client), watch(ctx, client)} {
		refusal := status.Convert(err)
		if refusal.Code() != codes.ResourceExhausted || len(refusal.Details()) != 1 {
			t.Fatalf("got %v", err)
		}
		if info, _ := refusal.Details()[0].(*errdetails.RetryInfo); info.GetRetryDelay().AsDuration() != 58500*time.Millisecond {
			t.Errorf("got %v", info)
		}
	}
	if err := check(t.Context(), client, "x-tenant", "other"); err != nil {
		t.Error(err)
	}
}

func TestAClientsRetryPolicyWaitsAsTold(t *testing.T) {
	addr := serve(t, must(weir.New("api", weir.SlidingWindow(1, 200*time.Millisecond))), grpclimit.ByIP())
	client := dial(t, addr, grpc.WithDefaultServiceConfig(`{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2,
		"initialBackoff": "0.001s", "maxBackoff": "0.001s", "backoffMultiplier": 1, "retryableStatusCodes": ["RESOURCE_EXHAUSTED"]}}]}`))
	for range 2 {
		if err := check(t.Context(), client); err != nil {
			t.Error(err)
		}
	}
}

func TestAStreamHoldsItsPlaceUntilItEnds(t *testing.T) {
	limiter := must(weir.New("streams", weir.InFlight(1)))
	client := dial(t, serve(t, limiter, grpclimit.ByFunc(func(context.Context) string { return "acme" })))
	ctx, hangUp := context.WithCancel(t.Context())
	if called, opened, second := check(ctx, client), watch(ctx, client), watch(ctx, client); called != nil || opened != nil || status.Code(second) != codes.ResourceExhausted {
		t.Errorf("%v, %v, %v", called, opened, second)
	}
	hangUp()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	must(weir.ReserveWait(ctx, limiter.Check("key:acme")))
}

func TestOptionsAndFailures(t *testing.T) {
	limiter, quiet := must(weir.New("api", weir.SlidingWindow(1, time.Hour))), httplimit.WithLogger(slog.New(slog.DiscardHandler))
	client := dial(t, serve(t, limiter, grpclimit.ByMetadata("x-tenant"), quiet,
		httplimit.Exempt(func(r *http.Request) bool { return r.URL.Path == healthpb.Health_Watch_FullMethodName })))
	for i, c := range []struct {
		err  error
		want codes.Code
	}{
		{check(t.Context(), client, "x-forwarded-for", "192.0.2.1"), codes.OK},
		{check(t.Context(), client, "x-forwarded-for", "192.0.2.2"), codes.ResourceExhausted},
		{watch(t.Context(), client), codes.OK},
		{check(t.Context(), client, "x-tenant", "a", "x-tenant", "b"), codes.InvalidArgument},
		{check(t.Context(), dial(t, serve(t, limiter, grpclimit.ByFunc(nil), quiet))), codes.Internal},
	} {
		if status.Code(c.err) != c.want {
			t.Errorf("call %d: %v, want %s", i+1, c.err, c.want)
		}
	}
}
