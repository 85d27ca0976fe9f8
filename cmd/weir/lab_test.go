package main

import (
	"bufio"
	"context"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
)

func TestLabServesUntilItIsStopped(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	printed, stdout := io.Pipe()
	status := make(chan int, 1)
	go func() {
		defer stdout.Close()
		status <- run(ctx, []string{"lab", "--listen", "127.0.0.1:0"}, nil, stdout, stdout)
	}()
	line, _ := bufio.NewReader(printed).ReadString('\n')
	addr := regexp.MustCompile(`127\.0\.0\.1:\d+`).FindString(line)
	answer, err := http.Get("http://" + addr + "/")
	if err != nil {
		t.Fatalf("%v after %q", err, line)
	}
	answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		t.Errorf("status %d", answer.StatusCode)
	}

	var complaint strings.Builder
	if got := run(ctx, []string{"lab", "--listen", addr}, nil, io.Discard, &complaint); got != 1 || !strings.Contains(complaint.String(), addr) {
		t.Errorf("on a port in use: status %d, %s", got, &complaint)
	}
	stop()
	if got := <-status; got != 0 {
		t.Errorf("status %d after a signal", got)
	}
}
