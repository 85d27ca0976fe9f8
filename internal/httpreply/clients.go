package httpreply

import (
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// Message says in a sentence or two what happened and what to do, for clients that show only text.
func (p Problem) Message() string {
	message := strings.Clone(p.Detail) // or all of p would escape to the heap
	switch {
	case message != "":
	case len(p.Limits) > 0 && p.Status == http.StatusTooManyRequests:
		message = "You have reached the limit '" + p.Limits[0] + "'."
	default:
		message = http.StatusText(p.Status) + "."
	}
	if seconds := p.Seconds(); seconds > 0 && !strings.Contains(message, "ry again") {
		message += " Try again in " + WaitInWords(seconds) + "."
	}
	return message
}

// longestSDKWait is the SDKs' own default timeout. Some of them sleep for any Retry-After, even
// a day, and show nothing meanwhile, so beyond this they are told to fail instead.
const longestSDKWait = 10 * time.Minute

// isFromSDK reports whether r carries a header that OpenAI's and Anthropic's SDKs always send.
func isFromSDK(r *http.Request) bool {
	return r.Header["X-Stainless-Lang"] != nil || r.Header["Anthropic-Version"] != nil
}

func milliseconds(d time.Duration) int64 { return int64((d + time.Millisecond - 1) / time.Millisecond) }

func (p Problem) appendSDKError(body []byte) []byte {
	body = appendJSONString(append(body, `,"error":{"message":`...), p.Message())
	switch {
	case p.Status == http.StatusTooManyRequests:
		return append(body, `,"type":"rate_limit_error","code":"rate_limit_exceeded"}`...)
	case p.Status == http.StatusUnauthorized:
		return append(body, `,"type":"authentication_error"}`...)
	case p.Status == http.StatusForbidden:
		return append(body, `,"type":"permission_error"}`...)
	case p.Status < http.StatusInternalServerError:
		return append(body, `,"type":"invalid_request_error"}`...)
	}
	return append(body, `,"type":"api_error"}`...)
}

// IsGRPC reports whether r is a gRPC or gRPC-Web call.
func IsGRPC(r *http.Request) bool {
	return r.Method == http.MethodPost && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

// GRPCCode is the gRPC status code that stands for the problem's HTTP status.
func (p Problem) GRPCCode() uint32 {
	switch p.Status {
	case http.StatusBadRequest:
		return 3 // INVALID_ARGUMENT
	case http.StatusRequestTimeout, http.StatusGatewayTimeout:
		return 4 // DEADLINE_EXCEEDED
	case http.StatusForbidden:
		return 7 // PERMISSION_DENIED
	case http.StatusTooManyRequests, http.StatusRequestEntityTooLarge, http.StatusRequestHeaderFieldsTooLarge:
		return 8 // RESOURCE_EXHAUSTED
	case http.StatusNotFound, http.StatusNotImplemented:
		return 12 // UNIMPLEMENTED
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return 14 // UNAVAILABLE
	case http.StatusUnauthorized:
		return 16 // UNAUTHENTICATED
	}
	return 13 // INTERNAL
}

// WriteGRPC answers a gRPC call with a status and no message, and with the wait as
// RetryInfo and as a pushback. Its HTTP status is 200, as gRPC demands, so it must
// never answer a proxy that asks whether to let a request through.
func (p Problem) WriteGRPC(w http.ResponseWriter, r *http.Request) {
	h, message := w.Header(), p.Message()
	p.SetHeaders(h, r)
	h.Set("Content-Type", r.Header.Get("Content-Type"))
	h.Set("Grpc-Status", strconv.Itoa(int(p.GRPCCode())))
	h.Set("Grpc-Message", percentEncode(message))
	if wait := p.Wait(); wait > 0 {
		h.Set("Grpc-Retry-Pushback-Ms", strconv.FormatInt(milliseconds(wait), 10))
		h.Set("Grpc-Status-Details-Bin", base64.RawStdEncoding.EncodeToString(statusWithRetryInfo(p.GRPCCode(), message, wait)))
	}
	w.WriteHeader(http.StatusOK)
}

// Wait is Retry-After before it is rounded.
func (p Problem) Wait() time.Duration {
	if p.RetryAfter > 0 {
		return p.RetryAfter
	}
	return time.Duration(p.Seconds()) * time.Second
}

func percentEncode(message string) string {
	var text []byte
	for _, c := range []byte(message) {
		if c < ' ' || c > '~' || c == '%' {
			text = append(text, '%', hexDigits[c>>4], hexDigits[c&15])
		} else {
			text = append(text, c)
		}
	}
	return string(text)
}

// statusWithRetryInfo encodes a google.rpc.Status by hand, since programs that use the
// HTTP middleware must not compile protobuf.
func statusWithRetryInfo(code uint32, message string, wait time.Duration) []byte {
	number := func(to []byte, field byte, n uint64) []byte { return binary.AppendUvarint(append(to, field<<3), n) }
	bytes := func(to []byte, field byte, value []byte) []byte {
		return append(binary.AppendUvarint(append(to, field<<3|2), uint64(len(value))), value...)
	}
	delay := number(number(nil, 1, uint64(wait/time.Second)), 2, uint64(wait%time.Second))
	detail := bytes(bytes(nil, 1, []byte("type.googleapis.com/google.rpc.RetryInfo")), 2, bytes(nil, 1, delay))
	return bytes(bytes(number(nil, 1, uint64(code)), 2, []byte(message)), 3, detail)
}
