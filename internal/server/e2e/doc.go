// Package e2e tests the built binary's `weir serve` with real clients and upstreams.
package e2e
