package positions

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/rpc"
)

const (
	// maxHops bounds the nodes that one heartbeat is sent to: a wrong guess, and
	// then every replica of a home that is moving.
	maxHops = 6
	// typicalRecordBytes sizes a list of heartbeats before it is written.
	typicalRecordBytes = 64
	// Batches come less often than single heartbeats, so they wait longer to share a call.
	singlePace = 500 * time.Microsecond
	batchPace  = 3 * time.Millisecond
)

// Report takes one heartbeat and returns the driver, as the home knows it.
func (t *Tracker) Report(ctx context.Context, fix Fix) (Driver, error) {
	return t.askHome(ctx, fix, 0)
}

// Driver asks a driver's home, changing nothing. For an unknown driver, Location
// and Record are both nil.
func (t *Tracker) Driver(ctx context.Context, id string) (Driver, error) {
	return t.askHome(ctx, Fix{DriverID: id}, noFix)
}

func (t *Tracker) askHome(ctx context.Context, fix Fix, f flags) (Driver, error) {
	if err := t.CheckClock(); err != nil {
		return Driver{}, err
	}
	d := delivery{tracker: t, fixes: []Fix{fix}, flags: f, options: replyForAll, nowMs: time.Now().UnixMilli()}
	d.send(ctx, []int{0}, redirects{})
	if len(d.drivers) == 0 {
		return Driver{}, fault.New(fault.Unavailable, "unavailable", "no node that keeps this driver can be reached")
	}
	if d.drivers[0].Refused {
		return Driver{}, ErrTooManyDrivers
	}
	return d.drivers[0], nil
}

// ReportBatch takes many heartbeats, with one call to each node involved. It
// returns the drivers who have an offer, a trip, a pause, a hint or a place at an
// airport, or are Refused, each once, and the indexes of the fixes whose homes could not be reached,
// in order. A free driver has no Location, and only the place in the Record.
func (t *Tracker) ReportBatch(ctx context.Context, fixes []Fix) (busy []Driver, failed []int) {
	all := make([]int, len(fixes))
	for i := range all {
		all[i] = i
	}
	if t.CheckClock() != nil {
		return nil, all
	}
	d := delivery{tracker: t, fixes: fixes, nowMs: time.Now().UnixMilli()}
	d.send(ctx, all, redirects{})
	slices.Sort(d.failed)

	busy, positions := d.drivers[:0], make(map[string]int, len(d.drivers))
	for _, driver := range d.drivers {
		if i, ok := positions[driver.ID]; ok {
			busy[i] = driver
		} else {
			positions[driver.ID], busy = len(busy), append(busy, driver)
		}
	}
	return busy, d.failed
}

// delivery takes the fixes of one request to their homes.
type delivery struct {
	tracker *Tracker
	fixes   []Fix
	flags   flags
	options options
	nowMs   int64

	mu      sync.Mutex
	drivers []Driver
	failed  []int
}

// redirects is what the earlier hops of some fixes have learnt about their homes.
type redirects struct {
	hops    int
	avoid   []string       // nodes that failed, or have no replica
	leaders map[int]string // by partition, as the last node named them
}

// nodeBatch is the fixes for one node, by their indexes. For the node "", there is
// nowhere to go.
type nodeBatch struct {
	node    string
	indexes []int
}

func (d *delivery) send(ctx context.Context, indexes []int, via redirects) {
	if len(indexes) == 0 {
		return
	}
	if via.hops == maxHops || ctx.Err() != nil {
		d.collect(nil, indexes)
		return
	}
	if len(indexes) == 1 {
		d.sendNodeBatch(ctx, nodeBatch{d.tracker.chooseHome(d.tracker.homeOf(d.fixes[indexes[0]].DriverID), via), indexes}, via)
		return
	}
	batches := d.sort(indexes, via)
	var others sync.WaitGroup
	for _, p := range batches[1:] {
		d.tracker.workers.Go(&others, func() { d.sendNodeBatch(ctx, p, via) })
	}
	d.sendNodeBatch(ctx, batches[0], via)
	others.Wait()
}

// sort groups fixes by destination. A driver's fixes stay in order.
func (d *delivery) sort(indexes []int, via redirects) []nodeBatch {
	t := d.tracker
	batches := make([]nodeBatch, 0, 4)
	parcelOf := make([]uint16, t.partitions) // counted from 1
	for _, i := range indexes {
		partition := t.homeOf(d.fixes[i].DriverID)
		if parcelOf[partition] == 0 {
			node := t.chooseHome(partition, via)
			at := slices.IndexFunc(batches, func(p nodeBatch) bool { return p.node == node })
			if at < 0 {
				at, batches = len(batches), append(batches, nodeBatch{node, make([]int, 0, len(indexes)/2)})
			}
			parcelOf[partition] = uint16(at + 1)
		}
		p := &batches[parcelOf[partition]-1]
		p.indexes = append(p.indexes, i)
	}
	return batches
}

// chooseHome is the home's leader, or else any replica that may answer, or "".
func (t *Tracker) chooseHome(partition int, via redirects) string {
	leader := via.leaders[partition]
	if leader == "" {
		leader = t.config.Router.Leader(partition)
	}
	if leader != "" && !slices.Contains(via.avoid, leader) && !t.suspects.has(leader) {
		return leader
	}
	if t.config.Host.Status(partition) != nil && !slices.Contains(via.avoid, t.self) {
		return t.self
	}
	lastResort := ""
	for _, node := range t.config.Router.Ring().Replicas(partition) {
		if slices.Contains(via.avoid, node) {
			continue
		}
		if t.responsive(node) {
			return node
		}
		lastResort = node
	}
	return lastResort
}

func (d *delivery) sendNodeBatch(ctx context.Context, p nodeBatch, via redirects) {
	if p.node == "" {
		d.collect(nil, p.indexes)
		return
	}
	t := d.tracker
	reply, err := t.callHome(ctx, p.node, d.method(), d.encode(p.indexes, via))
	var drivers []Driver
	if err == nil {
		drivers, err = reply.allDrivers()
	}
	for i := range drivers {
		drivers[i].Unsure = reply.Unsure
	}
	d.collect(drivers, nil)
	if err == nil && len(reply.Redirects) == 0 {
		return
	}
	without := redirects{via.hops + 1, append(slices.Clip(via.avoid), p.node), nil}
	if err != nil {
		d.send(ctx, p.indexes, without)
		return
	}

	for partition, leader := range reply.Redirects {
		t.config.Router.Redirect(partition, p.node, leader)
	}
	var redirected, notHere []int
	for _, i := range p.indexes {
		if leader, ok := reply.Redirects[t.homeOf(d.fixes[i].DriverID)]; leader != "" {
			redirected = append(redirected, i)
		} else if ok {
			notHere = append(notHere, i)
		}
	}
	d.send(ctx, redirected, redirects{via.hops + 1, via.avoid, reply.Redirects})
	d.send(ctx, notHere, without)
}

// method lets heartbeats wait to be batched, but not the reads that a trip is waiting on.
func (d *delivery) method() rpc.Method {
	m := heartbeatsMethod
	switch {
	case d.flags&noFix != 0:
	case d.options&replyForAll != 0:
		m.Pace = singlePace
	default:
		m.Pace = batchPace
	}
	return m
}

// encode requires the leader only at the first hop: a heartbeat never waits for
// replicas to agree on who that is.
func (d *delivery) encode(indexes []int, via redirects) []byte {
	opts := d.options
	if via.hops == 0 {
		opts |= leaderOnly
	}
	list := newList(d.tracker.format(), opts, len(indexes)*typicalRecordBytes)
	for _, i := range indexes {
		r := recordOf(&d.fixes[i], d.nowMs)
		r.Value.flags |= d.flags
		list = appendRecord(list, d.fixes[i].DriverID, "", &r)
	}
	return list
}

func (d *delivery) collect(drivers []Driver, failed []int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.drivers, d.failed = append(d.drivers, drivers...), append(d.failed, failed...)
}

func (t *Tracker) callHome(ctx context.Context, node string, m rpc.Method, list []byte) (heartbeatsReply, error) {
	if node == t.self {
		return t.takeHeartbeats(list)
	}
	data, err := t.call(ctx, node, m, list)
	if err != nil || len(data) == 0 {
		return heartbeatsReply{}, err
	}
	return wire.Unmarshal[heartbeatsReply](data)
}
