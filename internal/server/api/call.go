package api

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/weir/weir/internal/httpreply"
	"github.com/weir/weir/internal/policy/admission"
	"github.com/weir/weir/internal/server/httpserver"
	"github.com/weir/weir/internal/store"
)

const maxBodyBytes = 256 << 10

// call answers one path. The body is valid JSON, and is reused once the reply is written.
type call func(ctx context.Context, body []byte) (reply, error)

// reply is the answer to a call that was understood.
type reply struct {
	Status     int           // 0 means 200
	RetryAfter time.Duration // sent as a header with a 429
	Body       any
}

// appender is a Body that writes its own JSON, for speed.
type appender interface{ appendJSON(text []byte) []byte }

// jsonCall decodes a call's body, refusing fields that the request does not have.
func jsonCall[Request any](handle func(context.Context, *Request) (reply, error)) call {
	return func(ctx context.Context, body []byte) (reply, error) {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.DisallowUnknownFields()
		request := new(Request)
		err := decoder.Decode(request)
		if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
			if wrong.Field == "" {
				return reply{}, badRequest("The body must be a JSON object.")
			}
			return reply{}, badRequest("The field %q must be %s.", wrong.Field, kindInJSON(wrong.Type.Kind()))
		} else if err != nil {
			return reply{}, badRequest("The body does not suit this call: %.200s. The fields are %s.",
				strings.TrimPrefix(err.Error(), "json: "), fieldNames(reflect.TypeFor[Request]()))
		}
		return handle(ctx, request)
	}
}

func fieldNames(request reflect.Type) string {
	var names []string
	for field := range request.Fields() {
		names = append(names, field.Tag.Get("json"))
	}
	return strings.Join(names, ", ")
}

func kindInJSON(kind reflect.Kind) string {
	switch kind {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	}
	return "a whole number"
}

// callerError is a fault in a request. Its text is for the caller.
type callerError struct {
	status int
	detail string
}

func (e *callerError) Error() string { return e.detail }

func mistake(status int, format string, args ...any) error {
	return &callerError{status, fmt.Sprintf(format, args...)}
}

func badRequest(format string, args ...any) error {
	return mistake(http.StatusBadRequest, format, args...)
}

// problem is the answer for a callerError, or for an error from the store.
func problem(err error) httpreply.Problem {
	if caller, ok := errors.AsType[*callerError](err); ok {
		return httpreply.Problem{Status: caller.status, Detail: caller.detail}
	}
	p := admission.Problem(err)
	if cause, ok := errors.AsType[*store.LimitError](err); ok && errors.Is(err, store.ErrCost) {
		p.Detail = fmt.Sprintf("For the limit %q, %v.", cause.Name, cause.Err)
	}
	return p
}

var (
	buffers  = sync.Pool{New: func() any { return new(bytes.Buffer) }}
	jsonType = []string{"application/json"}
)

func (s *Service) serveCall(w http.ResponseWriter, r *http.Request, call call) {
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()

	var answer reply
	body, err := s.readCall(r, buffer)
	if err == nil {
		answer, err = call(unwatched(r), body)
	}
	if err != nil {
		refuseCall(w, r, problem(err))
		return
	}

	buffer.Reset()
	if own, ok := answer.Body.(appender); ok {
		buffer.Write(own.appendJSON(buffer.AvailableBuffer()))
	} else if err := json.NewEncoder(buffer).Encode(answer.Body); err != nil {
		refuseCall(w, r, httpreply.Problem{Status: http.StatusInternalServerError})
		return
	}
	h := w.Header()
	h["Content-Type"] = jsonType
	if answer.Status == http.StatusTooManyRequests {
		h["Retry-After"] = []string{strconv.FormatInt(max(1, store.Seconds(answer.RetryAfter)), 10)}
		h["Cache-Control"] = []string{"no-store"}
	}
	if answer.Status != 0 {
		w.WriteHeader(answer.Status)
	}
	_, _ = w.Write(buffer.Bytes()) // a caller that has gone cannot be told
}

// unwatched is the context for a decision. The store has its own timeout, and watching for
// the caller to leave would cost a goroutine without undoing what had been sent.
func unwatched(r *http.Request) context.Context { return context.WithoutCancel(r.Context()) }

func refuseCall(w http.ResponseWriter, r *http.Request, p httpreply.Problem) {
	switch p.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="weir"`)
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", http.MethodPost)
	}
	p.WriteJSON(w, r)
}

var errTooLarge = mistake(http.StatusRequestEntityTooLarge, "The body is over %d KiB.", maxBodyBytes>>10)

// readCall returns the body of a call that may be made, if it is JSON.
func (s *Service) readCall(r *http.Request, buffer *bytes.Buffer) ([]byte, error) {
	if err := s.admitCaller(r); err != nil {
		return nil, err
	}
	if r.Method != http.MethodPost {
		return nil, mistake(http.StatusMethodNotAllowed, "This call takes a POST with a JSON body.")
	}
	if r.ContentLength > maxBodyBytes {
		return nil, errTooLarge
	}
	source := io.Reader(r.Body)
	if r.ContentLength < 0 {
		source = io.LimitReader(source, maxBodyBytes+1)
	}
	_, err := buffer.ReadFrom(source)
	body := bytes.TrimPrefix(buffer.Bytes(), []byte("\ufeff"))
	if p, known := httpserver.BodyProblem(err); known {
		return nil, &callerError{p.Status, p.Detail}
	}
	switch {
	case err != nil:
		return nil, badRequest("The body did not arrive whole.")
	case buffer.Len() > maxBodyBytes:
		return nil, errTooLarge
	case !utf8.Valid(body): // decoding would give different keys the same spelling
		return nil, badRequest("The body must be JSON in UTF-8.")
	case !json.Valid(body):
		// The decoder's own message would quote a character, which may be a password's.
		broken, _ := errors.AsType[*json.SyntaxError](json.Unmarshal(body, new(any)))
		return nil, badRequest(`The body is not JSON: it breaks at byte %d. Send an object, with names and text in "double quotes".`, broken.Offset)
	}
	return body, nil
}
