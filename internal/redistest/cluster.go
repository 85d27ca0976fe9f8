package redistest

import (
	"strconv"
	"testing"

	"github.com/weir/weir/internal/testenv"
)

// Slots is the number of hash slots in a cluster.
const Slots = 16384

// Cluster is three masters, each with a third of the slots in order.
type Cluster struct {
	Nodes []*Node
}

// StartCluster runs a cluster, and waits until it takes writes: about two seconds.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	const masters = 3
	c := &Cluster{}
	for i := range masters {
		bus := Port(testenv.FreeAddr(t))
		node := Start(t, "--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-require-full-coverage", "no")
		node.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(i+1))
		node.Do("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*Slots/masters), strconv.Itoa((i+1)*Slots/masters-1))
		for _, earlier := range c.Nodes {
			earlier.Do("CLUSTER", "MEET", "127.0.0.1", node.Port(), bus)
		}
		c.Nodes = append(c.Nodes, node)
	}
	for _, node := range c.Nodes {
		node.await("cluster_slots_ok:"+strconv.Itoa(Slots), "CLUSTER", "INFO")
		node.await("cluster_state:ok", "CLUSTER", "INFO")
	}
	return c
}

// URL names the cluster for redisstore.Open.
func (c *Cluster) URL() string { return c.Nodes[0].URL() }

// MoveSlot hands a slot to another master one key at a time, as resharding does, and
// calls meanwhile after each key.
func (c *Cluster) MoveSlot(slot int, from, to *Node, meanwhile func()) {
	number := strconv.Itoa(slot)
	fromID, toID := from.Do("CLUSTER", "MYID").(string), to.Do("CLUSTER", "MYID").(string)
	to.Do("CLUSTER", "SETSLOT", number, "IMPORTING", fromID)
	from.Do("CLUSTER", "SETSLOT", number, "MIGRATING", toID)
	for {
		keys := texts(from.Do("CLUSTER", "GETKEYSINSLOT", number, "1"))
		if len(keys) == 0 {
			break
		}
		from.Do("MIGRATE", "127.0.0.1", to.Port(), keys[0], "0", "60000")
		meanwhile()
	}
	for _, node := range append([]*Node{to, from}, c.Nodes...) {
		node.Do("CLUSTER", "SETSLOT", number, "NODE", toID)
	}
}
