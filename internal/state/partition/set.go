// Package partition is the state machine that each Raft group replicates: the
// dispatch rules, their records, and the outbox to other partitions.
//
// Every record is on disk. Memory holds only what is in play: open trips,
// drivers who are busy, offline or queued, the vehicles of drivers on shift,
// airports' queues, and messages not yet trimmed. So memory and start-up time do
// not grow with the number of trips ever made.
package partition

import (
	"fmt"
	"sync/atomic"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/replica"
)

// ErrClosed means that this node does not, or no longer, run the machine. It
// wraps a NotLeaderError, so a forwarded call that meets it looks for another leader.
var ErrClosed = error(closedError{})

type closedError struct{}

func (closedError) Error() string { return "this node has no open replica of the partition" }
func (closedError) Unwrap() error { return &replica.NotLeaderError{} }

// Set is the machines of one node.
type Set struct {
	machines []atomic.Pointer[Machine]
	withheld []atomic.Bool
	onDriver func(partition int, d *dispatch.Driver)
	onTrip   func(partition int, id string)
	onKind   func(partition int, kind string)
	onEvent  func(partition int, t *dispatch.Trip)
	version  func() dispatch.Version

	eventsAdded signal
}

// NewSet makes an empty set.
func NewSet(partitions int) *Set {
	return &Set{
		machines: make([]atomic.Pointer[Machine], partitions), withheld: make([]atomic.Bool, partitions),
		onDriver: func(int, *dispatch.Driver) {}, onEvent: func(int, *dispatch.Trip) {}, onKind: func(int, string) {},
		onTrip: func(int, string) {}, version: func() dispatch.Version { return dispatch.Newest },
	}
}

// OnDriver is OnEvent for each driver that a replica loads or changes from now on.
func (s *Set) OnDriver(hear func(partition int, d *dispatch.Driver)) { s.onDriver = hear }

// OnTrip is OnEvent for every change to a trip.
func (s *Set) OnTrip(hear func(partition int, id string)) { s.onTrip = hear }

// OnKind is OnEvent for the Kind of each event that is no change of status.
func (s *Set) OnKind(hear func(partition int, kind string)) { s.onKind = hear }

// OnEvent sets the function that is told of each change of a trip's status that a replica
// applies. Call it before the Raft loop starts; hear runs there, and must not block.
func (s *Set) OnEvent(hear func(partition int, t *dispatch.Trip)) { s.onEvent = hear }

// Partitions is how many partitions the cluster has.
func (s *Set) Partitions() int { return len(s.machines) }

// Open loads a partition's machine, in place of any earlier one.
func (s *Set) Open(partition int, state replica.Reader) (replica.Machine, error) {
	m := newMachine(s, partition, state)
	if err := m.load(); err != nil {
		return nil, fmt.Errorf("load partition %d: %w", partition, err)
	}
	old := s.machines[partition].Swap(m)
	if s.withheld[partition].Swap(false) {
		// Drivers who sent heartbeats during the restore were taken to have no vehicle.
		for id, vehicle := range m.driven {
			s.onDriver(partition, &dispatch.Driver{ID: id, Vehicle: vehicle})
		}
	}
	for _, d := range m.drivers.live {
		s.onDriver(partition, d)
	}
	if old == nil {
		return m, nil
	}
	// A snapshot skips the commands that freed these drivers.
	for id := range old.drivers.live {
		if m.drivers.live[id] != nil {
			continue
		}
		d, err := m.Driver(id)
		if err != nil {
			return nil, fmt.Errorf("load partition %d: %w", partition, err)
		}
		if d == nil {
			d = &dispatch.Driver{ID: id}
		}
		s.onDriver(partition, d)
	}
	return m, nil
}

// Machine is the partition's machine on this node, or ErrClosed, ErrRestoring or ErrRecovering.
func (s *Set) Machine(partition int) (*Machine, error) {
	m, err := s.EvenIfSealed(partition)
	if err == nil && m.sealed {
		return nil, ErrRecovering
	}
	return m, err
}

// EvenIfSealed is Machine for a recovery.
func (s *Set) EvenIfSealed(partition int) (*Machine, error) {
	if s.withheld[partition].Load() {
		return nil, ErrRestoring
	}
	m := s.machines[partition].Load()
	if m == nil || m.isClosed() {
		return nil, ErrClosed
	}
	return m, nil
}

// Driver is the record of a driver who is busy, offline or queued, as this
// replica knows it, and nil for any other. It is dispatch.Visitor for one who has no trip
// here and whom this region may not promise. It reads only memory.
func (s *Set) Driver(partition int, id string) *dispatch.Driver {
	m := s.machines[partition].Load()
	if m == nil {
		return nil
	}
	m.mu.RLock()
	defer m.mu.RUnlock()
	d := m.drivers.live[id]
	if m.residents.visiting(id, d) {
		return dispatch.Visitor
	}
	return d
}
