//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/weir/weir/bench/internal/rig"
	"github.com/weir/weir/internal/testutil/floodtest"
)

// What a gateway with default settings must keep to.
const (
	mostMebibytes = 256
	leastAnswered = 0.99
)

const overloadPolicy = `
listen: %s
tls: {cert: %q, key: %[2]q}
api: {listen: %s}
admin: {listen: %s}
envoy: {listen: %s, descriptors: %q}
routes: [{upstream: "%s"}]` + floodtest.Limits

// overload needs room for 14,000 open files in each of two processes.
func overload(s *rig.Suite) (failures error) {
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }))
	defer upstream.Close()
	weir, err := s.Weir()
	if err != nil {
		return err
	}
	certificate := s.Certificate()
	rig.Header("Overload", "Peak memory", "Ordinary requests", "Answered")
	for _, addresses := range []int{1, 1000} {
		name := fmt.Sprintf("overload from %d of the addresses", addresses)
		if !s.Wants(name) {
			continue
		}
		flood := floodtest.Flood{
			Gateway: rig.FreeAddr(), API: rig.FreeAddr(), Admin: rig.FreeAddr(), Envoy: rig.FreeAddr(),
			TLS: rig.Trusting(certificate), Addresses: addresses,
			Idle: 10_000, Unread: 200, Bodies: 1000, Calls: 40, Stalled: 1000, Time: min(s.Time, 30*time.Second),
		}
		file := s.File(name+".yaml", fmt.Sprintf(overloadPolicy, flood.Gateway, certificate, flood.API, flood.Admin,
			flood.Envoy, s.File("edge.yaml", floodtest.Descriptors), upstream.URL))
		process, err := s.Start(rig.AnyCore, flood.Gateway, weir, "serve", "--config", file, "--state-dir", file+".state")
		if err != nil {
			return err
		}
		result := flood.Run(context.Background())
		peak, err := floodtest.PeakMemory(process.PID())
		if process.Stop(); err != nil {
			return err
		}
		answered := float64(result.Answered) / float64(result.Asked)
		rig.Row(name, fmt.Sprint(peak, " MiB"), result.Asked, fmt.Sprintf("%.2f%%", 100*answered))
		if peak >= mostMebibytes || answered < leastAnswered {
			failures = errors.Join(failures, fmt.Errorf("%s: want under %d MiB and %.0f%% answered; the last failure was %q", name, mostMebibytes, 100*leastAnswered, result.LastFailure))
		}
	}
	return failures
}
