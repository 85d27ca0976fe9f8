package main

import (
	"context"
	"net"
	"net/http"
	"os/signal"
	"syscall"

	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"

	"github.com/weir/weir/internal/server"
	"github.com/weir/weir/internal/server/envoy"
)

type emptyService struct{}

var allowed = &rls.RateLimitResponse{OverallCode: rls.RateLimitResponse_OK}

func (emptyService) ShouldRateLimit(context.Context, *rls.RateLimitRequest) (*rls.RateLimitResponse, error) {
	return allowed, nil
}

// serveEmpty has Weir's tuning of gRPC and of the collector, and none of its work.
func serveEmpty(httpAddr, grpcAddr string) error {
	signal.Reset(syscall.SIGTERM)
	server.RelaxCollector()
	forHTTP, err := net.Listen("tcp", httpAddr)
	if err != nil {
		return err
	}
	forGRPC, err := net.Listen("tcp", grpcAddr)
	if err != nil {
		return err
	}
	service := grpc.NewServer(envoy.ServerOptions()...)
	rls.RegisterRateLimitServiceServer(service, emptyService{})
	failed := make(chan error, 2)
	go func() { failed <- service.Serve(forGRPC) }()
	go func() { failed <- http.Serve(forHTTP, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})) }()
	return <-failed
}
