package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"google.golang.org/grpc"

	"github.com/weir/weir"
	"github.com/weir/weir/grpclimit"
	"github.com/weir/weir/httplimit"
)

type tenant struct {
	name      string
	perMinute int
}

// tenants stands for a database, indexed by API key.
var tenants = map[string]tenant{"free-key": {"acme", 3}, "pro-key": {"globex", 600}}

func tenantOf(r *http.Request) string { return tenants[r.Header.Get("X-Api-Key")].name }

func planOf(r *http.Request) weir.Policy {
	if t, known := tenants[r.Header.Get("X-Api-Key")]; known {
		return weir.SlidingWindow(t.perMinute, time.Minute)
	}
	return weir.Policy{} // the limiter's own numbers
}

// service answers with a price that it fetches from a vendor.
type service struct {
	vendorURL string
	client    *http.Client
}

func newServers(store weir.Store, vendorURL string) (http.Handler, *grpc.Server, error) {
	registry := prometheus.NewRegistry()
	observer := weir.WithObserver(countDecisions(registry))

	api, err := weir.New("api", weir.SlidingWindow(10, time.Minute), weir.WithStore(store), observer)
	if err != nil {
		return nil, nil, err
	}
	key, plans := httplimit.ByFunc(tenantOf), httplimit.WithPolicyFunc(planOf)

	vendor, err := weir.New("vendor", weir.SlidingWindow(10, time.Second), weir.WithStore(store), observer)
	if err != nil {
		return nil, nil, err
	}
	client := &http.Client{Transport: httplimit.Transport(vendor, httplimit.Global(), nil), Timeout: 5 * time.Second}
	s := &service{vendorURL, client}

	mux := http.NewServeMux()
	mux.Handle("GET /price", httplimit.Middleware(api, key, plans)(s))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))

	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(grpclimit.UnaryServerInterceptor(api, key, plans)),
		grpc.ChainStreamInterceptor(grpclimit.StreamServerInterceptor(api, key, plans)),
	)
	server.RegisterService(&pricesService, s)
	return mux, server, nil
}

func countDecisions(registry prometheus.Registerer) func(context.Context, weir.Event) {
	decisions := promauto.With(registry).NewCounterVec(
		prometheus.CounterOpts{Name: "limit_decisions_total", Help: "Decisions of the rate limits."},
		[]string{"limit", "allowed"}) // never the key, which would make a series for each caller
	return func(_ context.Context, e weir.Event) {
		decisions.WithLabelValues(e.Limiter.Name(), strconv.FormatBool(e.Allowed)).Inc()
	}
}

func (s *service) price(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.vendorURL, nil)
	if err != nil {
		return "", err
	}
	response, err := s.client.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return "", errors.New("the vendor answered " + response.Status)
	}
	price, err := io.ReadAll(io.LimitReader(response.Body, 100))
	return string(price), err
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	price, err := s.price(r.Context())
	if err != nil {
		http.Error(w, "no price is available", http.StatusServiceUnavailable)
		return
	}
	w.Header().Set("Content-Type", "text/plain")
	fmt.Fprintln(w, price)
}
