//go:build unix

package redistest

import "syscall"

// Freeze stops the server's process: its sockets stay open, and nothing answers.
func (n *Node) Freeze() { n.signal(syscall.SIGSTOP) }

// Thaw lets a frozen server go on.
func (n *Node) Thaw() { n.signal(syscall.SIGCONT) }

func (n *Node) signal(signal syscall.Signal) {
	if err := n.process.Cmd.Process.Signal(signal); err != nil {
		n.t.Fatal(err)
	}
}
