package envoy

import (
	rls "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/encoding"
	grpcproto "google.golang.org/grpc/encoding/proto"
	"google.golang.org/grpc/mem"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/weir/weir/internal/store"
)

// The numbers of the repeated fields in a call.
const (
	descriptorsField protowire.Number = 2
	entriesField     protowire.Number = 1
)

// received is a call from the wire, or the reason why it was not decoded.
type received struct {
	request rls.RateLimitRequest
	err     error
}

// codec counts a call's descriptors and entries before it decodes them, since two bytes
// on the wire become about a hundred in memory.
type codec struct{ encoding.CodecV2 }

func newCodec() codec { return codec{encoding.GetCodecV2(grpcproto.Name)} }

func (c codec) Unmarshal(data mem.BufferSlice, into any) error {
	call, ok := into.(*received)
	if !ok {
		return c.CodecV2.Unmarshal(data, into)
	}
	wire := data.MaterializeToBuffer(mem.DefaultBufferPool())
	defer wire.Free()
	if call.err = checkCounts(wire.ReadOnlyData()); call.err != nil {
		return nil // gRPC would report a codec's error as INTERNAL
	}
	return proto.Unmarshal(wire.ReadOnlyData(), &call.request)
}

func checkCounts(call []byte) error {
	descriptors := 0
	for descriptor := range repeated(call, descriptorsField) {
		if descriptors++; descriptors > store.MaxOps {
			return invalid("the call has more than %d descriptors, which is the most", store.MaxOps)
		}
		entries := 0
		for range repeated(descriptor, entriesField) {
			if entries++; entries > maxDepth {
				return invalid("descriptor %d has more than %d entries, which is the most", descriptors, maxDepth)
			}
		}
	}
	return nil
}

// repeated yields the encoded messages in one field. It stops at damage, which decoding reports.
func repeated(message []byte, field protowire.Number) func(func([]byte) bool) {
	return func(yield func([]byte) bool) {
		for rest := message; len(rest) > 0; {
			number, kind, tag := protowire.ConsumeTag(rest)
			if tag < 0 {
				return
			}
			size := protowire.ConsumeFieldValue(number, kind, rest[tag:])
			if size < 0 {
				return
			}
			if number == field && kind == protowire.BytesType {
				if value, _ := protowire.ConsumeBytes(rest[tag:]); !yield(value) {
					return
				}
			}
			rest = rest[tag+size:]
		}
	}
}
