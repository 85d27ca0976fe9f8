package httpreply_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/weir/weir/internal/httpreply"
)

var overLimit = httpreply.Problem{Status: http.StatusTooManyRequests, Limits: []string{"é 100%"}, RetryAfter: 1400 * time.Millisecond}

const overLimitMessage = "You have reached the limit 'é 100%'. Try again in 2 seconds."

func TestAGRPCClientReadsARefusal(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(overLimit.WriteGRPC))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	defer server.Close()
	conn, err := grpc.NewClient(server.Listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	got := status.Convert(conn.Invoke(t.Context(), "/a.B/C", &emptypb.Empty{}, &emptypb.Empty{}))
	if got.Code() != codes.ResourceExhausted || got.Message() != overLimitMessage || len(got.Details()) != 1 {
		t.Fatalf("got %v with %v", got, got.Details())
	}
	if info, _ := got.Details()[0].(*errdetails.RetryInfo); info.GetRetryDelay().AsDuration() != overLimit.RetryAfter {
		t.Errorf("got %v", got.Details())
	}
}

func TestAnLLMsSDKGetsAMessageAndTheWait(t *testing.T) {
	sdk := http.Header{"X-Stainless-Lang": {"js"}}
	w := answer(overLimit, sdk)
	var body struct {
		Error struct{ Message, Type string }
	}
	if err := json.Unmarshal(w.Body.Bytes(), &body); err != nil || body.Error.Message != overLimitMessage || body.Error.Type != "rate_limit_error" ||
		w.Header().Get("Retry-After-Ms") != "1400" {
		t.Errorf("got %v %s: %v", w.Header(), w.Body, err)
	}
}

func TestAnLLMsSDKIsToldNotToSleepForHours(t *testing.T) {
	for wait, want := range map[time.Duration]string{10 * time.Minute: "", 24 * time.Hour: "false"} {
		p := overLimit
		p.RetryAfter = wait
		if got := answer(p, http.Header{"X-Stainless-Lang": {"js"}}).Header().Get("X-Should-Retry"); got != want {
			t.Errorf("a wait of %s: got %q", wait, got)
		}
	}
}
