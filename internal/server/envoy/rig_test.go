package envoy

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	typev3 "github.com/envoyproxy/go-control-plane/envoy/type/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/weir/weir/internal/store/memory"
	"github.com/weir/weir/weirtest"
)

// start is 15 seconds into a minute.
var start = time.Date(2030, 1, 1, 0, 0, 15, 0, time.UTC)

// rig is a service on a fake clock, reached through Envoy's generated client.
type rig struct {
	t       *testing.T
	clock   *weirtest.Clock
	service *Service
	addr    string
	client  rls.RateLimitServiceClient
}

func newRig(t *testing.T, descriptors string) *rig {
	clock := weirtest.NewClock(start)
	return newRigWith(t, clock, Options{Store: memory.New(memory.Options{Clock: clock})}, descriptors)
}

func newRigWith(t *testing.T, clock *weirtest.Clock, options Options, descriptors string) *rig {
	r := &rig{t: t, clock: clock, service: NewService(options)}
	r.reload(descriptors, "")
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error)
	go func() { served <- r.service.Serve(listener) }()
	t.Cleanup(func() {
		r.service.Shutdown(context.Background())
		if err := <-served; err != nil {
			t.Error(err)
		}
	})
	r.addr = listener.Addr().String()
	r.client = rls.NewRateLimitServiceClient(dial(t, r.addr, nil))
	return r
}

func dial(t *testing.T, addr string, secure *tls.Config) *grpc.ClientConn {
	transport := insecure.NewCredentials()
	if secure != nil {
		transport = credentials.NewTLS(secure)
	}
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(transport))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return conn
}

// reload takes the list under "descriptors:" of the domain "edge".
func (r *rig) reload(descriptors, token string) {
	r.t.Helper()
	loaded, err := loadText(r.t, "domain: edge\ndescriptors:\n"+descriptors)
	if err != nil {
		r.t.Fatal(err)
	}
	commit, err := r.service.Prepare(Policy{Descriptors: loaded, Token: token})
	if err != nil {
		r.t.Fatal(err)
	}
	commit()
}

func loadText(t *testing.T, text string) (*Descriptors, error) {
	return Load(write(t, t.TempDir(), "limits.yaml", text))
}

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// request reads descriptors such as "path=/a user=bob". The word +N sets hits_addend,
// -N sets negative hits, and @N overrides the limit with N a minute.
func request(descriptors ...string) *rls.RateLimitRequest {
	request := &rls.RateLimitRequest{Domain: "edge"}
	for _, text := range descriptors {
		descriptor := &common.RateLimitDescriptor{}
		for word := range strings.FieldsSeq(text) {
			var n uint64
			_, _ = fmt.Sscan(word[1:], &n) // only the marks have numbers
			switch word[0] {
			case '+', '-':
				descriptor.HitsAddend, descriptor.IsNegativeHits = wrapperspb.UInt64(n), word[0] == '-'
			case '@':
				descriptor.Limit = &common.RateLimitDescriptor_RateLimitOverride{RequestsPerUnit: uint32(n), Unit: typev3.RateLimitUnit_MINUTE}
			default:
				key, value, _ := strings.Cut(word, "=")
				descriptor.Entries = append(descriptor.Entries, &common.RateLimitDescriptor_Entry{Key: key, Value: value})
			}
		}
		request.Descriptors = append(request.Descriptors, descriptor)
	}
	return request
}

func (r *rig) send(request *rls.RateLimitRequest) *rls.RateLimitResponse {
	r.t.Helper()
	response, err := r.client.ShouldRateLimit(r.t.Context(), request)
	if err != nil {
		r.t.Fatal(err)
	}
	return response
}

// expect sends descriptors, and compares the answer's brief.
func (r *rig) expect(want string, descriptors ...string) {
	r.t.Helper()
	if got := brief(r.send(request(descriptors...))); got != want {
		r.t.Errorf("%q: got %q, want %q", descriptors, got, want)
	}
}

// brief gives "ok" or "retry SECONDS", then for each status "over", "none" or what remains.
func brief(response *rls.RateLimitResponse) string {
	text := "ok"
	if response.GetOverallCode() != rls.RateLimitResponse_OK {
		text = "retry"
	}
	for _, header := range response.GetResponseHeadersToAdd() {
		if header.GetKey() == "Retry-After" {
			text += " " + header.GetValue()
		}
	}
	text += ":"
	for _, status := range response.GetStatuses() {
		switch {
		case status.GetCode() != rls.RateLimitResponse_OK:
			text += " over"
		case status.GetCurrentLimit() == nil && status.GetLimitRemaining() == 0:
			text += " none"
		default:
			text += fmt.Sprint(" ", status.GetLimitRemaining())
		}
	}
	return text
}
