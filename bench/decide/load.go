package main

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"

	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/internal/server"
)

// connections is the number that an Envoy with two workers opens.
const connections = 2

func grpcLoad(limits int) func(*rig.Suite, contestant) (rig.Served, error) {
	return func(s *rig.Suite, c contestant) (rig.Served, error) {
		server.RelaxCollector() // a slower client would flatter the ratio
		requests := grpcRequests(limits)
		var clients [connections]rls.RateLimitServiceClient
		for i := range clients {
			conn, err := grpc.NewClient(c.grpc, grpc.WithTransportCredentials(insecure.NewCredentials()))
			if err != nil {
				return rig.Served{}, err
			}
			defer conn.Close()
			clients[i] = rls.NewRateLimitServiceClient(conn)
		}

		var group errgroup.Group
		var sent, refused atomic.Int64
		began := time.Now()
		for i := range *callers {
			group.Go(func() error {
				for time.Since(began) < s.Time {
					response, err := clients[i%connections].ShouldRateLimit(context.Background(), requests[int(sent.Add(1))%len(requests)])
					if err != nil {
						return err
					}
					if response.GetOverallCode() != rls.RateLimitResponse_OK {
						refused.Add(1)
					}
				}
				return nil
			})
		}
		err := group.Wait()
		return rig.Served{Requests: sent.Load(), Refused: refused.Load(), PerSecond: float64(sent.Load()) / time.Since(began).Seconds()}, err
	}
}

func grpcRequests(limits int) []*rls.RateLimitRequest {
	requests := make([]*rls.RateLimitRequest, *keys)
	for i := range requests {
		requests[i] = &rls.RateLimitRequest{Domain: "bench"}
		for _, name := range limitNames[:limits] {
			entry := &common.RateLimitDescriptor_Entry{Key: name, Value: fmt.Sprint("key-", i)}
			requests[i].Descriptors = append(requests[i].Descriptors, &common.RateLimitDescriptor{Entries: []*common.RateLimitDescriptor_Entry{entry}})
		}
	}
	return requests
}

func jsonLoad(limits int) func(*rig.Suite, contestant) (rig.Served, error) {
	var checks []string
	for _, name := range limitNames[:limits] {
		checks = append(checks, `{"limit":"`+name+`","key":"key-' .. i .. '"}`)
	}
	body := `'{"checks":[` + strings.Join(checks, ",") + `]}'`
	return func(s *rig.Suite, c contestant) (rig.Served, error) {
		return wrk(s, c, `"POST", "/v1/check", {["Content-Type"] = "application/json"}, `+body)
	}
}

func forwardAuthLoad(s *rig.Suite, c contestant) (rig.Served, error) {
	return wrk(s, c, `"GET", "/v1/forward-auth/nginx", {
		["X-Forwarded-For"] = string.format("10.%d.%d.%d", i / 65536, i / 256 % 256, i % 256),
		["X-Forwarded-Method"] = "GET", ["X-Forwarded-Host"] = "shop.example", ["X-Forwarded-Uri"] = "/products/42?page=2"}`)
}

// wrk cycles through requests made beforehand, from the arguments of wrk.format for key i.
func wrk(s *rig.Suite, c contestant, arguments string) (rig.Served, error) {
	return s.Wrk(rig.AnyCore, rig.Load{URL: "http://" + c.http, Connections: *callers, Lua: fmt.Sprintf(`
local requests, sent = {}, 0
init = function() for i = 1, %d do requests[i] = wrk.format(%s) end end
request = function() sent = sent + 1; return requests[sent %% #requests + 1] end`, *keys, arguments)})
}
