// Package partitiontest runs partition machines without Raft, on disks in
// memory, so that a seeded test decides the order of every step.
package partitiontest

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
)

// Disk is a replica.Reader and a replica.Writer.
type Disk struct {
	Values map[string][]byte
	// Reads counts the keys that Get and the scans have touched.
	Reads int
}

// Get implements replica.Reader.
func (d *Disk) Get(key []byte) ([]byte, error) {
	d.Reads++
	return d.Values[string(key)], nil
}

// Scan implements replica.Reader.
func (d *Disk) Scan(start, end []byte, visit func(key, value []byte) bool) error {
	d.visit(d.keys(start, end), visit)
	return nil
}

// ScanBack implements replica.Reader.
func (d *Disk) ScanBack(start, end []byte, visit func(key, value []byte) bool) error {
	keys := d.keys(start, end)
	slices.Reverse(keys)
	d.visit(keys, visit)
	return nil
}

func (d *Disk) keys(start, end []byte) []string {
	keys := slices.DeleteFunc(slices.Collect(maps.Keys(d.Values)), func(key string) bool {
		return key < string(start) || end != nil && key >= string(end)
	})
	slices.Sort(keys)
	return keys
}

func (d *Disk) visit(keys []string, visit func(key, value []byte) bool) {
	for _, key := range keys {
		if d.Reads++; !visit([]byte(key), d.Values[key]) {
			return
		}
	}
}

// Set implements replica.Writer.
func (d *Disk) Set(key, value []byte) { d.Values[string(key)] = append([]byte{}, value...) }

// SetLater implements replica.Writer, and checks its promise.
func (d *Disk) SetLater(key []byte, isNew bool, encode func() []byte) {
	if _, stored := d.Values[string(key)]; stored && isNew {
		panic(fmt.Sprintf("the key %q is not new", key))
	}
	d.Set(key, encode())
}

// Delete implements replica.Writer.
func (d *Disk) Delete(key []byte) { delete(d.Values, string(key)) }

// DeleteRange implements replica.Writer.
func (d *Disk) DeleteRange(start, end []byte) {
	for _, key := range d.keys(start, end) {
		delete(d.Values, key)
	}
}

// Node holds one replica of every partition.
type Node struct {
	Set      *partition.Set
	Machines []*partition.Machine
	Disks    []*Disk
	t        testing.TB
}

// New opens empty partitions.
func New(t testing.TB, partitions int, onDriver func(int, *dispatch.Driver)) *Node {
	n := &Node{Set: partition.NewSet(partitions), Machines: make([]*partition.Machine, partitions), t: t}
	if onDriver != nil {
		n.Set.OnDriver(onDriver)
	}
	for p := range partitions {
		n.Disks = append(n.Disks, &Disk{Values: map[string][]byte{}})
		n.Reopen(p)
	}
	return n
}

// Reopen loads a partition again from its disk, as a restart or a snapshot does.
func (n *Node) Reopen(p int) {
	n.t.Helper()
	if old := n.Machines[p]; old != nil {
		old.Close()
	}
	machine, err := n.Set.Open(p, n.Disks[p])
	if err != nil {
		n.t.Fatal(err)
	}
	n.Machines[p] = machine.(*partition.Machine)
}

// Commit applies commands as one batch, and returns the reply to the last.
func (n *Node) Commit(p int, commands ...[]byte) (reply []byte) {
	n.t.Helper()
	m := n.Machines[p]
	for _, command := range commands {
		var err error
		if reply, err = m.Apply(command, true); err != nil {
			n.t.Fatal(err)
		}
	}
	if err := m.Flush(n.Disks[p]); err != nil {
		n.t.Fatal(err)
	}
	m.Published()
	return reply
}

// Dispatch commits one step of the rules.
func (n *Node) Dispatch(p int, c dispatch.Command) dispatch.Result {
	n.t.Helper()
	return Decode[dispatch.Result](n.t, n.Commit(p, partition.Command(c)))
}

// Decode reads a reply.
func Decode[T any](t testing.TB, reply []byte) T {
	t.Helper()
	value, err := wire.Unmarshal[T](reply)
	if err != nil {
		t.Fatal(err)
	}
	return value
}
