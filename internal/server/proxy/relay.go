package proxy

import (
	"maps"
	"net/http"
)

// relayInterim passes on a 1xx answer, apart from any headers meant for the final one.
func relayInterim(w http.ResponseWriter, r *http.Request, status int, header http.Header) {
	if status == http.StatusContinue || !r.ProtoAtLeast(1, 1) { // the server sends its own 100
		return
	}
	to := w.Header()
	final := maps.Clone(to)
	clear(to)
	copyEndToEnd(to, header)
	w.WriteHeader(status)
	clear(to)
	maps.Copy(to, final)
}

// relay passes on a final answer, each piece as soon as it arrives. begun says that
// the body's first piece is at hand, so the header can leave in the same packet.
func relay(w http.ResponseWriter, answer *http.Response, begun bool) {
	header := w.Header()
	copyEndToEnd(header, answer.Header)
	if _, typed := answer.Header["Content-Type"]; !typed {
		header["Content-Type"] = nil // or net/http would guess one
	}
	for name := range answer.Trailer {
		header.Add("Trailer", name)
	}
	w.WriteHeader(answer.StatusCode)
	if answer.Body == http.NoBody {
		return
	}
	least := mediumBuffer
	if answer.ContentLength < 0 {
		if least = smallBuffer; !begun {
			flush(w)
		}
	}
	if _, err := copyPieces(w, answer.Body, least, func() { flush(w) }); err != nil {
		panic(http.ErrAbortHandler)
	}
	if len(answer.Trailer) > 0 {
		flush(w) // a short answer would otherwise get a Content-Length, and lose its trailers
		for name, values := range answer.Trailer {
			delete(header, name) // a header of the same name would be sent again
			header[http.TrailerPrefix+name] = values
		}
	}
}

func flush(w http.ResponseWriter) {
	_ = http.NewResponseController(w).Flush() // the next write reports a broken connection
}
