package redisstore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/redis/rueidis"
)

// connectTimeout bounds a new connection, with its handshake and first answer.
const connectTimeout = 3 * time.Second

// tune sets what a URL does not choose.
func tune(option *rueidis.ClientOption, s settings) {
	option.DisableCache, option.DisableRetry = true, true
	// One connection whose reader is always at work notices at once that Redis has
	// gone, so the first decision after a restart is not written to a dead socket.
	option.PipelineMultiplex, option.AlwaysPipelining = -1, true
	option.ReadBufferEachConn, option.WriteBufferEachConn = 64<<10, 64<<10
	option.Dialer.Timeout = max(connectTimeout, s.timeout)
	option.ConnWriteTimeout = max(connectTimeout, 2*s.timeout)
	option.ClusterOption.ShardsRefreshInterval = time.Second
	option.Sentinel.TopologyRefreshInterval = time.Second
	option.Sentinel.Dialer = option.Dialer
	if s.tls != nil {
		option.TLSConfig = s.tls
	}
	option.Sentinel.TLSConfig = option.TLSConfig
	if option.DialCtxFn == nil { // else it is a Unix socket
		option.DialCtxFn = dialTCP
	}
}

// dial is rueidis.NewClient under a context.
func dial(ctx context.Context, option rueidis.ClientOption) (rueidis.Client, error) {
	type result struct {
		client rueidis.Client
		err    error
	}
	dialed := make(chan result)
	go func() {
		client, err := rueidis.NewClient(option)
		if err != nil && client != nil {
			client.Close()
		}
		select {
		case dialed <- result{client, err}:
		case <-ctx.Done():
			if err == nil {
				client.Close()
			}
		}
	}()
	select {
	case r := <-dialed:
		return r.client, r.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// probe runs the script with nothing to decide, on the node that serves some keys.
func probe(ctx context.Context, client rueidis.Client, keys ...string) error {
	c := newCall(len(keys))
	c.plainKeys = append(c.plainKeys, keys...)
	_, err := c.send(ctx, client, nil)
	return err
}

// probeKeys returns a key for every tag, which a Redis with shards refuses in one script.
func (s *Store) probeKeys() []string {
	keys := make([]string, len(tags))
	for tag := range keys {
		keys[tag] = s.probeKey(tag)
	}
	return keys
}

// isCrossSlot reports whether Redis refused a script because its keys are in several slots.
// Proxies word that in their own ways.
func isCrossSlot(err error) bool {
	_, refused := rueidis.IsRedisErr(err)
	return refused && (strings.Contains(err.Error(), "CROSSSLOT") || strings.Contains(err.Error(), "same slot"))
}

// warnOfEviction names each node that may drop keys, and with them their usage. A
// user who may not run INFO gets no warning.
func (s *Store) warnOfEviction(client rueidis.Client) {
	ctx, cancel := context.WithTimeout(s.running, connectTimeout)
	defer cancel()
	for addr, node := range client.Nodes() {
		info, _ := node.Do(ctx, node.B().Info().Section("memory").Build()).ToString()
		_, rest, _ := strings.Cut(info, "maxmemory_policy:")
		if policy, _, _ := strings.Cut(rest, "\r"); policy != "" && policy != "noeviction" {
			s.logger.Warn("Redis may evict keys, and an evicted key regains its allowance: set maxmemory-policy to noeviction",
				"address", addr, "maxmemory-policy", policy)
		}
	}
}

// transientErrors start the errors of a Redis that is set up rightly but cannot serve now.
var transientErrors = []string{
	"LOADING", "BUSY", "OOM", "READONLY", "MISCONF", "NOREPLICAS", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "max number of clients",
}

// misconfiguration explains an error that waiting will not fix, and returns nil for any other.
func misconfiguration(err error) error {
	var (
		refusal    *rueidis.RedisError
		unverified *tls.CertificateVerificationError
		notTLS     tls.RecordHeaderError
		network    *net.OpError
		advice     string
	)
	text := err.Error()
	starts := func(prefix string) bool { return strings.HasPrefix(text, prefix) }
	switch {
	case rueidis.IsRedisNil(err) || starts("No such master"):
		return errors.New("the sentinels know no master by that name: check master_set")
	case errors.Is(err, errWantsTLS) || errors.Is(err, errLacksTLS):
		return err
	case errors.As(err, new(x509.HostnameError)):
		advice = "reach Redis by a host that its certificate names"
	case errors.As(err, &unverified):
		advice = "name its authority's certificate with ca_file"
	case errors.As(err, &network) && network.Op == "remote error":
		advice = "name a client certificate with cert_file and key_file"
	case errors.As(err, &notTLS) || strings.Contains(text, "unknown message type"):
		advice = "check that the port is Redis's, and use rediss:// only for TLS"
	case !errors.As(err, &refusal) || slices.ContainsFunc(transientErrors, starts):
		return nil
	case starts("WRONGPASS") || starts("NOAUTH"):
		advice = "check the user and password, as in redis://user:password@host:6379; sentinels take sentinel_password"
	case starts("NOPERM") || strings.Contains(text, "can't run this command") || strings.Contains(text, "ACL failure in script"):
		advice = "the user needs the prefix's keys, and +eval +evalsha +@connection +time +mget +set +del +getrange +setrange +expireat;" +
			" also +role with sentinels, and +cluster|slots +cluster|shards on a cluster"
	case starts("MOVED"):
		advice = "this is a node of a cluster, whose map the client must be able to read: the user needs +cluster|slots +cluster|shards"
	case strings.Contains(text, "cluster support disabled"):
		advice = "addr is only for a cluster's nodes, or for sentinels with master_set"
	default:
		advice = "check the URL, and that this is Redis 7 or later, or Valkey; a sentinel needs master_set"
	}
	return fmt.Errorf("%w (%s)", withoutArguments(err), advice)
}

// unreachable reports whether no connection was made at all.
func unreachable(err error) bool {
	network, ok := errors.AsType[*net.OpError](err)
	return ok && network.Op == "dial"
}

// withoutArguments cuts off Redis's echo of an unknown command, which may be AUTH.
func withoutArguments(err error) error {
	if text, _, echoes := strings.Cut(err.Error(), ", with args beginning with"); echoes {
		return errors.New(text)
	}
	return err
}
