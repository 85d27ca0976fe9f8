package main

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

const getPrice = "/example.Prices/Get"

// pricesService is what protoc would generate for a service with one method.
var pricesService = grpc.ServiceDesc{
	ServiceName: "example.Prices",
	HandlerType: (*any)(nil),
	Methods:     []grpc.MethodDesc{{MethodName: "Get", Handler: handleGet}},
}

func handleGet(server any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) { //nolint:revive // gRPC fixes the order
	request := new(emptypb.Empty)
	if err := decode(request); err != nil {
		return nil, err
	}
	return intercept(ctx, request, &grpc.UnaryServerInfo{Server: server, FullMethod: getPrice}, func(ctx context.Context, _ any) (any, error) {
		price, err := server.(*service).price(ctx)
		if err != nil {
			return nil, status.Error(codes.Unavailable, "no price is available")
		}
		return wrapperspb.String(price), nil
	})
}

// call asks the server at addr for a price, over gRPC.
func call(ctx context.Context, addr, apiKey string) (string, error) {
	conn, err := grpc.NewClient(addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	var price wrapperspb.StringValue
	err = conn.Invoke(metadata.AppendToOutgoingContext(ctx, "x-api-key", apiKey), getPrice, new(emptypb.Empty), &price)
	return price.GetValue(), err
}
