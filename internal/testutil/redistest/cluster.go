package redistest

import (
	"strconv"
	"testing"

	"github.com/weir/weir/internal/testutil/testenv"
)

// Slots is the number of hash slots in a cluster.
const Slots = 16384

// Cluster is three masters, each with a third of the slots in order.
type Cluster struct {
	Nodes []*Node
}

// StartCluster runs a cluster, and waits until it takes writes: about two seconds. Each
// list of arguments is for one master, in order.
func StartCluster(t testing.TB, args ...[]string) *Cluster {
	t.Helper()
	const masters = 3
	c := &Cluster{}
	args = append(args, make([][]string, masters)...)
	for i := range masters {
		node := c.join(t, i+1, args[i])
		node.Do("CLUSTER", "ADDSLOTSRANGE", strconv.Itoa(i*Slots/masters), strconv.Itoa((i+1)*Slots/masters-1))
		c.Nodes = append(c.Nodes, node)
	}
	for _, node := range c.Nodes {
		node.await("cluster_slots_ok:"+strconv.Itoa(Slots), "CLUSTER", "INFO")
		node.await("cluster_state:ok", "CLUSTER", "INFO")
	}
	return c
}

// join runs a node, and introduces it to the masters.
func (c *Cluster) join(t testing.TB, epoch int, args []string) *Node {
	t.Helper()
	bus := Port(testenv.FreeAddr(t))
	node := Start(t, append([]string{
		"--cluster-enabled", "yes", "--cluster-port", bus, "--cluster-require-full-coverage", "no", "--repl-diskless-sync-delay", "0",
	}, args...)...)
	node.Do("CLUSTER", "SET-CONFIG-EPOCH", strconv.Itoa(epoch))
	for _, master := range c.Nodes {
		master.Do("CLUSTER", "MEET", "127.0.0.1", node.Port(), bus)
	}
	return node
}

// StartReplica runs a replica of a master, and waits until it is in step and knows the cluster.
func (c *Cluster) StartReplica(master *Node) *Node {
	master.t.Helper()
	replica := c.join(master.t, 0, nil)
	replica.await("cluster_slots_ok:"+strconv.Itoa(Slots), "CLUSTER", "INFO")
	replica.Do("CLUSTER", "REPLICATE", master.Do("CLUSTER", "MYID").(string))
	replica.await("master_link_status:up", "INFO", "replication")
	return replica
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

// StartShardedEndpoint runs a server that behaves as a managed service does which hides its shards
// behind one address: it serves every slot, refuses a script that spans two, and gives no map of
// a cluster. It takes about two seconds.
func StartShardedEndpoint(t testing.TB) *Node {
	t.Helper()
	node := new(Cluster).join(t, 1, nil)
	node.Do("CLUSTER", "ADDSLOTSRANGE", "0", strconv.Itoa(Slots-1))
	node.await("cluster_state:ok", "CLUSTER", "INFO")
	node.Do("ACL", "SETUSER", "default", "-cluster")
	return node
}
