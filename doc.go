// Package weir limits request rates exactly.
//
// A [Limiter] applies one [Policy] to any number of keys, such as users, addresses or
// API keys. It keeps its counts in bounded memory, or with [WithStore] in Redis, where
// every server shares them. [AllowAll] decides on several limiters at once, all or
// nothing. A refused request is never counted, and a retry after its
// [Decision.RetryAfter] passes unless other requests got there first.
//
// Use [Limiter.Wait] to wait for a turn, [Reserve] for a request that may be given back or that
// holds a place under [InFlight], and [Check.WithPolicy] for numbers that differ between tenants.
//
// Packages httplimit and grpclimit apply limiters to HTTP requests, gRPC calls and outgoing calls.
// Package redisstore provides the shared store, and package login stops password guessing.
package weir
