// Command goservice is the service of docs/guides/go-service.md. It limits each tenant's
// HTTP requests and gRPC calls together, and keeps its own calls under a vendor's limit.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/weir/weir"
	"github.com/weir/weir/redisstore"
)

var (
	httpAddr  = flag.String("http", "127.0.0.1:8080", "the address for HTTP")
	grpcAddr  = flag.String("grpc", "127.0.0.1:9090", "the address for gRPC")
	redisURL  = flag.String("redis", "", "the URL of a Redis that several instances share; by default, counts are kept in memory")
	vendorURL = flag.String("vendor", "", "the URL of the vendor; by default, a stand-in runs in this process")
	apiKey    = flag.String("call", "", "call a running service over gRPC with this API key, and exit")
)

func main() {
	flag.Parse()
	if err := run(context.Background()); err != nil {
		log.SetFlags(0)
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	if *apiKey != "" {
		price, err := call(ctx, *grpcAddr, *apiKey)
		if err == nil {
			fmt.Println(price)
		}
		return err
	}
	store := weir.NewMemoryStore(nil)
	if *redisURL != "" {
		shared, err := redisstore.Open(ctx, *redisURL)
		if err != nil {
			return err
		}
		defer shared.Close()
		store = shared
	}
	if *vendorURL == "" {
		*vendorURL = httptest.NewServer(standInVendor).URL
	}
	handler, grpcServer, err := newServers(store, *vendorURL)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", *grpcAddr)
	if err != nil {
		return err
	}
	log.Printf("serving HTTP on %s and gRPC on %s", *httpAddr, *grpcAddr)
	ended := make(chan error, 2)
	go func() { ended <- grpcServer.Serve(listener) }()
	go func() {
		ended <- (&http.Server{Addr: *httpAddr, Handler: handler, ReadHeaderTimeout: 10 * time.Second}).ListenAndServe()
	}()
	return <-ended
}

var standInVendor = http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "42.50") })
