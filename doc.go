// Package weir limits request rates exactly.
//
// A [Limiter] applies one [Policy] to any number of keys, such as users, addresses or
// API keys. It keeps its counts in bounded memory, or with [WithStore] in Redis, where
// every server shares them. [AllowAll] decides on several limiters at once, all or
// nothing. A refused request is never counted, and a retry after its
// [Decision.RetryAfter] passes unless other requests got there first.
//
// Package httplimit turns limiters into net/http middleware, package redisstore
// provides the shared store, and package login stops password guessing.
package weir
