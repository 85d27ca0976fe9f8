package proxy

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
)

// tunnel relays a 101 answer, and then bytes both ways until both sides have finished,
// one has failed, or the request's context ends.
func tunnel(w http.ResponseWriter, r *http.Request, answer *http.Response) *Failure {
	asked, granted := upgradeOf(r.Header), upgradeOf(answer.Header)
	upstream, twoWay := answer.Body.(io.ReadWriteCloser)
	if !twoWay || asked == "" || !strings.EqualFold(asked, granted) {
		return &Failure{http.StatusBadGateway, true, fmt.Errorf("the upstream switched to %q when asked for %q", granted, asked)}
	}
	header := w.Header()
	copyEndToEnd(header, answer.Header)
	header["Connection"], header["Upgrade"] = []string{"Upgrade"}, []string{granted}
	w.WriteHeader(http.StatusSwitchingProtocols)
	client, buffered, err := http.NewResponseController(w).Hijack() // this sends the header
	if err != nil || buffered.Flush() != nil {
		panic(http.ErrAbortHandler)
	}
	closeBoth := func() {
		client.Close()
		upstream.Close()
	}
	defer closeBoth()
	defer context.AfterFunc(r.Context(), closeBoth)()

	pump := func(to io.Writer, from io.Reader) {
		if _, err := copyPieces(to, from, smallBuffer, func() {}); err != nil || closeWrite(to) != nil {
			closeBoth()
		}
	}
	sent := make(chan struct{})
	go func() {
		defer close(sent)
		pump(upstream, io.MultiReader(io.LimitReader(buffered, int64(buffered.Reader.Buffered())), client))
	}()
	pump(client, upstream)
	<-sent
	return nil
}

// closeWrite tells the other side that no more is coming.
func closeWrite(conn any) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}
