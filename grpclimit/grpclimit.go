// Package grpclimit puts limiters in front of a gRPC server.
//
//	key := grpclimit.ByMetadata("x-tenant")
//	server := grpc.NewServer(
//		grpc.ChainUnaryInterceptor(grpclimit.UnaryServerInterceptor(limiter, key)),
//		grpc.ChainStreamInterceptor(grpclimit.StreamServerInterceptor(limiter, key)),
//	)
//
// A refused call gets ResourceExhausted, with the wait as RetryInfo in the status's details, and
// as the pushback that gRPC's own retries obey. The rate-limit headers are sent as metadata.
//
// The keys and the options are those of package httplimit, so one limiter with one key counts a
// caller's HTTP requests and gRPC calls together. Their functions see a call as the HTTP/2
// request that it is: its metadata are the headers, its full method is the URL's path,
// and it has the call's context. OnRefusal and OnError do not apply.
package grpclimit

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/weir/weir"
	"github.com/weir/weir/adapter"
	"github.com/weir/weir/httplimit"
)

// Key says whose allowance a call spends. A call that lacks the key is counted under its client's address.
type Key = httplimit.Key

// ByIP counts by the client's address. It is [httplimit.ByIP].
func ByIP() Key { return httplimit.ByIP() }

// ByMetadata counts by a value in the call's metadata. It is [httplimit.ByHeader].
func ByMetadata(name string) Key { return httplimit.ByHeader(name) }

// ByFunc counts by what the function finds in the call's context, such as the user whom an earlier
// interceptor signed in. It shares its counts with an [httplimit.ByFunc] that returns the same text.
func ByFunc(key func(context.Context) string) Key {
	if key == nil {
		return httplimit.ByFunc(nil)
	}
	return httplimit.ByFunc(func(r *http.Request) string { return key(r.Context()) })
}

// UnaryServerInterceptor counts each unary call against limiter, under key. If a setting
// is wrong, it logs why, and every call fails with Internal rather than pass unlimited.
func UnaryServerInterceptor(limiter *weir.Limiter, key Key, options ...httplimit.Option) grpc.UnaryServerInterceptor {
	limits := httplimit.NewLimits(limiter, key, options...)
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (any, error) {
		admission, err := admit(ctx, limits, info.FullMethod)
		if err != nil {
			return nil, err
		}
		defer admission.Release()
		return handler(ctx, request)
	}
}

// StreamServerInterceptor counts each stream once, when it opens, and not its messages.
// Under a [weir.InFlight] limit, a stream holds its place until its handler returns.
func StreamServerInterceptor(limiter *weir.Limiter, key Key, options ...httplimit.Option) grpc.StreamServerInterceptor {
	limits := httplimit.NewLimits(limiter, key, options...)
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		admission, err := admit(stream.Context(), limits, info.FullMethod)
		if err != nil {
			return err
		}
		defer admission.Release()
		return handler(server, stream)
	}
}

// admit returns the status to answer with, unless the call may go on. Setting metadata
// fails only if an outer interceptor has sent it already, which is no reason to fail a call.
func admit(ctx context.Context, limits *httplimit.Limits, method string) (*httplimit.Admission, error) {
	r := requestOf(ctx, method)
	admission, err := limits.Admit(r)
	if err != nil && ctx.Err() != nil {
		return nil, status.FromContextError(ctx.Err()).Err()
	} else if err != nil {
		return nil, refuse(ctx, httplimit.Failure(err), metadata.MD{})
	}
	header, md := http.Header{}, metadata.MD{}
	limits.AddHeaders(header, r, admission)
	for name, values := range header {
		md.Set(name, values...)
	}
	if !admission.Allowed {
		return nil, refuse(ctx, adapter.Refusal(admission.Results), md)
	}
	_ = grpc.SetHeader(ctx, md)
	return admission, nil
}

// refuse sends all metadata as trailers, since a client does not retry a call that has had headers.
func refuse(ctx context.Context, problem adapter.Problem, trailer metadata.MD) error {
	refusal := status.New(codes.Code(problem.GRPCCode()), problem.Message())
	if wait := problem.RetryAfter; wait > 0 {
		trailer.Set("grpc-retry-pushback-ms", strconv.FormatInt((wait+time.Millisecond-1).Milliseconds(), 10))
		if detailed, err := refusal.WithDetails(&errdetails.RetryInfo{RetryDelay: durationpb.New(wait)}); err == nil {
			refusal = detailed
		}
	}
	_ = grpc.SetTrailer(ctx, trailer)
	return refusal.Err()
}

func requestOf(ctx context.Context, method string) *http.Request {
	md, _ := metadata.FromIncomingContext(ctx)
	r := http.Request{Method: http.MethodPost, URL: &url.URL{Path: method}, Proto: "HTTP/2.0", ProtoMajor: 2, Header: make(http.Header, len(md)), Body: http.NoBody}
	for name, values := range md {
		if name == ":authority" && len(values) > 0 {
			r.Host = values[0]
		} else {
			r.Header[http.CanonicalHeaderKey(name)] = values
		}
	}
	if p, ok := peer.FromContext(ctx); ok && p.Addr != nil {
		r.RemoteAddr = p.Addr.String()
		if local, unix := p.LocalAddr.(*net.UnixAddr); unix {
			ctx = context.WithValue(ctx, http.LocalAddrContextKey, local)
		}
	}
	return r.WithContext(ctx)
}
