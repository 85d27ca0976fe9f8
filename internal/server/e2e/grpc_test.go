package e2e

import (
	"crypto/sha256"
	"fmt"
	"net"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/testutil/binarytest"
	"github.com/weir/weir/internal/testutil/testenv"
)

func TestGRPCInPlainText(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	app := grpc.NewServer()
	grpc_health_v1.RegisterHealthServer(app, health.NewServer())
	reflection.Register(app)
	go func() { _ = app.Serve(listener) }()
	t.Cleanup(app.Stop)
	const readTimeout = 500 * time.Millisecond
	s := binarytest.Serve(t, fmt.Sprintf(`
listen: $LISTEN
log: {access: true}
server: {read_timeout: %s}
auth: {api_keys: [{hash: "sha256:%x", user: alice}]}
routes:
  - {path: /grpc.health.v1.Health, upstream: ["h2c://%s", "h2c://%s"], auth: api-key}
  - {path: /grpc.reflection.v1.ServerReflection, upstream: "h2c://%[4]s"}
  - {path: /dead, upstream: "h2c://%[3]s"}
limits: [{name: checks, match: {path: /grpc.health.v1.Health}, key: user, rate: 2/hour}]
`, readTimeout, sha256.Sum256([]byte("key")), testenv.FreeAddr(t), listener.Addr()))
	conn, err := grpc.NewClient("passthrough:///"+s.Listen, grpc.WithTransportCredentials(insecure.NewCredentials()))
	must(t, err)
	defer conn.Close()
	signedIn := metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer key")
	call := func(method, service string) *status.Status {
		return status.Convert(conn.Invoke(signedIn, method, &grpc_health_v1.HealthCheckRequest{Service: service}, new(grpc_health_v1.HealthCheckResponse)))
	}
	const check = grpc_health_v1.Health_Check_FullMethodName

	_, err = grpc_health_v1.NewHealthClient(conn).Check(t.Context(), &grpc_health_v1.HealthCheckRequest{})
	equal(t, "the code without a key", status.Code(err), codes.Unauthenticated)
	equal(t, "the code of a good call", call(check, "").Code(), codes.OK)
	equal(t, "the app's own code", call(check, "unknown").Code(), codes.NotFound)
	equal(t, "the code with no upstream", call("/dead/Call", "").Code(), codes.Unavailable)
	equal(t, "the code with no route", call("/other/Call", "").Code(), codes.Unimplemented)
	var refusal *status.Status
	s.AwaitLog(t, "status=429", func() { refusal = call(check, "") })
	equal(t, "the code of a refusal", refusal.Code(), codes.ResourceExhausted)
	contains(t, refusal.Message(), "checks")
	if details := refusal.Details(); len(details) != 1 || details[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration() < 50*time.Minute {
		t.Errorf("the refusal's details are %v, want a wait of nearly an hour", details)
	}

	stream, err := grpc_reflection_v1.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context())
	must(t, err)
	for _, silence := range []time.Duration{0, 2 * readTimeout} {
		time.Sleep(silence) // the binary follows no fake clock
		must(t, stream.Send(&grpc_reflection_v1.ServerReflectionRequest{MessageRequest: &grpc_reflection_v1.ServerReflectionRequest_ListServices{}}))
		_, err = stream.Recv()
		must(t, err)
	}
}
