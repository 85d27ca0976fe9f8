// Package envoy is Envoy's rate limit service, version 3. It reads the descriptor files
// of envoyproxy/ratelimit, and translates each call into a batch for a store.
package envoy

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/weir/weir/internal/policy/auth"
	"github.com/weir/weir/internal/policy/config"
	"github.com/weir/weir/internal/policy/controls"
	"github.com/weir/weir/internal/server/telemetry"
	"github.com/weir/weir/internal/store"
)

// Options is what a Service keeps for life.
type Options struct {
	Store store.Store
	// Observer may be nil.
	Observer *telemetry.Observer
}

// Policy is what a reload replaces.
type Policy struct {
	Descriptors *Descriptors
	// Token, unless empty, must come with each call as "authorization: Bearer TOKEN".
	Token string
	// MemoryCap is each limit's, in bytes. 0 means the store's default.
	MemoryCap int64
	// Controls holds the operators' overrides. It may be nil.
	Controls *controls.Set
}

// Service answers rate limit calls and health checks.
type Service struct {
	binder  *binder
	server  *grpc.Server
	health  *health.Server
	inForce atomic.Pointer[inForce]
}

type inForce struct {
	*catalog
	token []byte
}

const maxCallBytes = 1 << 20

// ServerOptions is how the gRPC server is tuned.
func ServerOptions() []grpc.ServerOption {
	return []grpc.ServerOption{
		// A worker's stack has grown already. There are enough for calls that wait on Redis.
		grpc.NumStreamWorkers(256),
		// Fixed windows spare the pings that would measure the link.
		grpc.StaticStreamWindowSize(maxCallBytes),
		grpc.StaticConnWindowSize(4 * maxCallBytes),
		grpc.ForceServerCodecV2(newCodec()),
		grpc.MaxRecvMsgSize(maxCallBytes),
		grpc.MaxHeaderListSize(16 << 10),
		grpc.MaxConcurrentStreams(2000),
		grpc.ConnectionTimeout(10 * time.Second),
		// By default, a proxy that pings more often than every five minutes is cut off.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 500 * time.Millisecond, PermitWithoutStream: true}),
	}
}

// NewService returns a service that needs a policy before it serves: see Prepare.
func NewService(options Options) *Service {
	if options.Observer == nil {
		options.Observer = telemetry.New(io.Discard, config.Log{})
	}
	s := &Service{
		binder: &binder{store: options.Store, observer: options.Observer},
		server: grpc.NewServer(ServerOptions()...),
		health: health.NewServer(),
	}
	s.server.RegisterService(&grpc.ServiceDesc{
		ServiceName: rls.RateLimitService_ServiceDesc.ServiceName,
		Streams:     []grpc.StreamDesc{{StreamName: "ShouldRateLimit", Handler: s.serveCall}},
	}, nil)
	healthpb.RegisterHealthServer(s.server, s.health)
	// Health checks written for envoyproxy/ratelimit ask for "ratelimit".
	for _, name := range []string{"ratelimit", rls.RateLimitService_ServiceDesc.ServiceName} {
		s.health.SetServingStatus(name, healthpb.HealthCheckResponse_SERVING)
	}
	return s
}

// Prepare binds a policy's limits, and returns the function that puts it in force.
func (s *Service) Prepare(policy Policy) (commit func(), err error) {
	catalog, err := s.binder.catalog(policy)
	if err != nil {
		return nil, err
	}
	return func() { s.inForce.Store(&inForce{catalog, []byte(policy.Token)}) }, nil
}

// Serve answers on listener, and returns nil after Shutdown.
func (s *Service) Serve(listener net.Listener) error {
	if err := s.server.Serve(listener); !errors.Is(err, grpc.ErrServerStopped) {
		return err
	}
	return nil
}

// Drain fails the health checks, while calls are still answered.
func (s *Service) Drain() { s.health.Shutdown() }

// shutdownGrace is ample for any call. What lasts longer is a health watch, which never ends.
const shutdownGrace = 2 * time.Second

// Shutdown fails the health checks and waits for the calls in flight, until ctx ends.
func (s *Service) Shutdown(ctx context.Context) {
	s.Drain()
	ctx, cancel := context.WithTimeout(ctx, shutdownGrace)
	defer cancel()
	context.AfterFunc(ctx, s.server.Stop)
	s.server.GracefulStop()
}

// serveCall handles the unary method as a stream, so that it runs before the message is read.
func (s *Service) serveCall(_ any, stream grpc.ServerStream) error {
	policy := s.inForce.Load()
	if !policy.admits(stream.Context()) {
		return status.Error(codes.Unauthenticated, `send envoy.token as the metadata "authorization: Bearer TOKEN"`)
	}
	var call received
	if err := stream.RecvMsg(&call); err != nil || call.err != nil {
		return cmp.Or(err, call.err)
	}
	response, err := policy.decide(stream.Context(), &call.request)
	if err != nil {
		return err
	}
	return stream.SendMsg(response)
}

func (p *inForce) decide(ctx context.Context, request *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	c := calls.Get().(*call)
	defer c.release()
	if err := c.read(p.catalog, request); err != nil {
		return nil, err
	}
	// Envoy lets a request through when its call times out, so the cost still counts.
	if err := c.decide(context.WithoutCancel(ctx)); err != nil {
		p.observer.Warn("cannot decide", "via", "envoy", "error", err)
		if errors.Is(err, store.ErrFull) {
			return nil, status.Error(codes.ResourceExhausted, err.Error())
		}
		return nil, status.Error(codes.Unavailable, store.ErrUnavailable.Error())
	}
	c.report(p.observer)
	return c.answer(), nil
}

// report counts a call that has been decided. As in the gateway, a limit that had room
// for a call that another refused counts nothing.
func (c *call) report(observer *telemetry.Observer) {
	for i, n := range c.counts {
		switch {
		case n.over:
			n.meter.Refused(c.ops[i].Key, n.shadow)
			if c.refused && !n.shadow {
				observer.Refused(n.table, time.Duration(c.secondsToReset(i))*time.Second, "via", "envoy")
			}
		case !c.refused && n.cost >= 0:
			n.meter.Admitted()
		}
	}
}

func (p *inForce) admits(ctx context.Context) bool {
	if len(p.token) == 0 {
		return true
	}
	sent := metadata.ValueFromIncomingContext(ctx, "authorization")
	return len(sent) == 1 && subtle.ConstantTimeCompare([]byte(auth.BearerToken(sent[0])), p.token) == 1
}
