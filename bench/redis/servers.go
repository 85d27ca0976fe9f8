package main

import (
	"context"
	"errors"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/weir/weir/bench/internal/rig"
)

type server struct {
	addr   string        // for the contestants
	client *redis.Client // for the figures, with no delay
}

// servers is one node, or the masters of a cluster.
type servers []server

func port(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func startNode(s *rig.Suite, args ...string) (server, error) {
	addr := rig.FreeAddr()
	command := []string{"redis-server", "--bind", "127.0.0.1", "--port", port(addr), "--save", "", "--dir", s.Dir}
	_, err := s.Start(rig.AnyCore, addr, append(command, args...)...)
	return server{addr, redis.NewClient(&redis.Options{Addr: addr})}, err
}

func startCluster(s *rig.Suite) (cluster servers, err error) {
	const masters, slots = 3, 16384
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	for i := range masters {
		bus := port(rig.FreeAddr())
		node, err := startNode(s, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-config-file", "nodes-"+bus)
		if err != nil {
			return nil, err
		}
		err = node.client.ClusterAddSlotsRange(ctx, i*slots/masters, (i+1)*slots/masters-1).Err()
		for _, earlier := range cluster {
			err = errors.Join(err, earlier.client.Do(ctx, "CLUSTER", "MEET", "127.0.0.1", port(node.addr), bus).Err())
		}
		if err != nil {
			return nil, err
		}
		cluster = append(cluster, node)
	}
	for _, node := range cluster {
		for info := ""; !strings.Contains(info, "cluster_state:ok"); time.Sleep(20 * time.Millisecond) {
			if info, err = node.client.ClusterInfo(ctx).Result(); err != nil {
				return nil, err
			}
		}
	}
	return cluster, nil
}

// roundTrip is the median time of a PING, sent as the contestants' commands are.
func (node server) roundTrip() (time.Duration, error) {
	client := redis.NewClient(&redis.Options{Addr: node.addr})
	defer client.Close()
	times := make([]time.Duration, 101)
	for i := range times {
		start := time.Now()
		if err := client.Ping(context.Background()).Err(); err != nil {
			return 0, err
		}
		times[i] = time.Since(start)
	}
	slices.Sort(times)
	return times[len(times)/2], nil
}

func (on servers) flush() (err error) {
	for _, node := range on {
		err = errors.Join(err, node.client.FlushAll(context.Background()).Err())
	}
	return err
}

// sum adds up fields of one section of INFO, over all the servers.
func (on servers) sum(section string, fields ...string) (total float64, err error) {
	for _, node := range on {
		info := node.client.InfoMap(context.Background(), section)
		for _, field := range fields {
			value, parseErr := strconv.ParseFloat(info.Item(section, field), 64)
			total, err = total+value, errors.Join(err, info.Err(), parseErr)
		}
	}
	return total, err
}

func (on servers) cpuSeconds() (float64, error) {
	return on.sum("CPU", "used_cpu_sys", "used_cpu_user")
}
