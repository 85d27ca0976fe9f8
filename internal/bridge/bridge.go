// Package bridge lets Weir's own packages reach behind package weir's API, so that the
// API exports nothing that only they need.
package bridge

import "github.com/weir/weir/internal/store"

// LimitOf returns the limit behind a *weir.Limiter. Package weir sets it.
var LimitOf func(limiter any) *store.Limit
