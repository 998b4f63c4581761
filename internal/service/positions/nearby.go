package positions

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
)

type nearbyRequest struct {
	Center  geo.Point   `cbor:"1,keyasint"`
	RadiusM float64     `cbor:"2,keyasint"`
	Limit   int         `cbor:"3,keyasint"`
	SinceMs int64       `cbor:"4,keyasint"`
	Shards  []geo.Shard `cbor:"5,keyasint"`
	Filter  filter      `cbor:"6,keyasint,omitzero"`
	Courses bool        `cbor:"7,keyasint,omitempty"`
}

type nearbyReply struct {
	Drivers []Neighbor `cbor:"1,keyasint,omitempty"`
	// Cold lists the shards that were not read.
	Cold []geo.Shard `cbor:"2,keyasint,omitempty"`
}

// Nearby finds the drivers nearest to a point, of those that the query accepts.
// It fails only on a wrong clock, or if ctx ends before every shard is read.
func (t *Tracker) Nearby(ctx context.Context, q Query) (Answer, error) {
	if err := t.CheckClock(); err != nil || q.Limit <= 0 {
		return Answer{}, err
	}
	nowMs := time.Now().UnixMilli()
	s := search{tracker: t, layout: t.currentLayout()}
	s.request = nearbyRequest{Center: q.Center, RadiusM: q.RadiusM, Limit: q.Limit, SinceMs: t.liveSinceMs(nowMs), Courses: q.Courses}
	s.request.Filter = filter{q.Sharing, q.OnlyBusy, q.Seats, q.Requires, q.Paused}
	if q.MaxAge > 0 {
		s.request.SinceMs = max(s.request.SinceMs, nowMs-q.MaxAge.Milliseconds())
	}
	s.unread = geo.ShardsWithin(q.Center, q.RadiusM)

	// What this node holds costs no call, and may show that no call is needed.
	held := s.held()
	s.take(t.self, held, t.readShards(s.requestFor(held), false))
	for s.askPeers(ctx) {
		if len(s.unread) > 0 && ctx.Err() != nil {
			return Answer{}, fault.New(fault.Unavailable, "unavailable", "the nodes that keep this area did not answer in time")
		}
	}
	partial := len(s.unread) > 0
	if partial { // no replica is warm, and what this node has so far is better than nothing
		s.merge(t.readShards(s.requestFor(s.held()), true).Drivers)
	}
	if t.config.Suspended != nil {
		s.drivers = slices.DeleteFunc(s.drivers, func(d Neighbor) bool { return t.config.Suspended(d.ID) })
	}
	return Answer{Drivers: s.drivers, Partial: partial}, nil
}

// search is the progress of one Nearby.
type search struct {
	tracker *Tracker
	layout  *layout
	request nearbyRequest // its radius shrinks once Limit drivers are found
	drivers []Neighbor
	unread  []geo.NearShard        // those that could change the answer, nearest first
	tried   map[geo.Shard][]string // the peers that could not read each
	rounds  int
}

// visit is the shards to ask one peer for, and its reply.
type visit struct {
	node   string
	shards []geo.Shard
	reply  nearbyReply
}

// held lists the unread shards of which this node is a replica.
func (s *search) held() []geo.Shard {
	shards := make([]geo.Shard, 0, len(s.unread))
	for _, near := range s.unread {
		if s.layout.holds[s.tracker.partitionOf(near.Shard)] {
			shards = append(shards, near.Shard)
		}
	}
	return shards
}

func (s *search) requestFor(shards []geo.Shard) nearbyRequest {
	request := s.request
	request.Shards = shards
	return request
}

// askPeers makes one round of calls, or returns false if there is nobody left to
// ask. Each round reads a shard or uses up one of its replicas.
func (s *search) askPeers(ctx context.Context) bool {
	visits := s.plan()
	if len(visits) == 0 {
		return false
	}
	// The center's own shard usually settles the answer, so its node goes first.
	if s.rounds++; s.rounds == 1 && s.unread[0].MinDistanceM == 0 {
		visits = visits[:1]
	}
	var others sync.WaitGroup
	for _, v := range visits[1:] {
		others.Go(func() { s.ask(ctx, v) })
	}
	s.ask(ctx, visits[0])
	others.Wait()
	for _, v := range visits {
		s.take(v.node, v.shards, v.reply)
	}
	return true
}

// plan gives each unread shard to a replica that has not been tried for it: one
// that is being asked anyway, or else a responsive one.
func (s *search) plan() []*visit {
	var visits []*visit
	for _, near := range s.unread {
		var best *visit
		bestRank := 0
		for _, replica := range s.layout.others[s.tracker.partitionOf(near.Shard)] {
			node := replica.node
			if slices.Contains(s.tried[near.Shard], node) {
				continue
			}
			candidate, rank := &visit{node: node}, 1
			if at := slices.IndexFunc(visits, func(v *visit) bool { return v.node == node }); at >= 0 {
				candidate, rank = visits[at], 2
			}
			if s.tracker.responsive(node) {
				rank += 2
			}
			if rank > bestRank {
				best, bestRank = candidate, rank
			}
		}
		if best == nil {
			continue
		}
		if best.shards = append(best.shards, near.Shard); len(best.shards) == 1 {
			visits = append(visits, best)
		}
	}
	return visits
}

func (s *search) ask(ctx context.Context, v *visit) {
	data, err := s.tracker.call(ctx, v.node, nearbyMethod, wire.Marshal(s.requestFor(v.shards)))
	if err == nil {
		v.reply, err = wire.Unmarshal[nearbyReply](data)
	}
	if err != nil {
		v.reply = nearbyReply{Cold: v.shards}
	}
}

// take merges a node's reply, and drops the shards that are read or are now too
// far to matter.
func (s *search) take(node string, asked []geo.Shard, reply nearbyReply) {
	s.merge(reply.Drivers)
	for _, shard := range reply.Cold {
		if s.tried == nil {
			s.tried = map[geo.Shard][]string{}
		}
		s.tried[shard] = append(s.tried[shard], node)
	}
	slices.Sort(asked) // a circle round a pole touches thousands
	s.unread = slices.DeleteFunc(s.unread, func(near geo.NearShard) bool {
		_, wasAsked := slices.BinarySearch(asked, near.Shard)
		return near.MinDistanceM > s.request.RadiusM || wasAsked && !slices.Contains(s.tried[near.Shard], node)
	})
}

// merge adds drivers to the answer. One who is just crossing between two shards
// can be found in both: the newer fix counts.
func (s *search) merge(found []Neighbor) {
	if len(s.drivers) == 0 {
		s.drivers = found
	} else if len(found) > 0 {
		all := append(s.drivers, found...)
		slices.SortFunc(all, func(a, b Neighbor) int { return cmp.Or(cmp.Compare(a.ID, b.ID), cmp.Compare(b.TimeMs, a.TimeMs)) })
		all = slices.CompactFunc(all, func(a, b Neighbor) bool { return a.ID == b.ID })
		slices.SortStableFunc(all, func(a, b Neighbor) int { return cmp.Compare(a.DistanceM, b.DistanceM) })
		s.drivers = all[:min(len(all), s.request.Limit)]
	}
	if len(s.drivers) == s.request.Limit {
		s.request.RadiusM = s.drivers[len(s.drivers)-1].DistanceM
	}
}

func (t *Tracker) handleNearby(_ context.Context, _ string, data []byte) ([]byte, error) {
	request, err := wire.Unmarshal[nearbyRequest](data)
	if err = cmp.Or(err, t.CheckClock()); err != nil {
		return nil, err
	}
	t.currentLayout()
	return wire.Marshal(t.readShards(request, false)), nil
}

// readShards searches this node's index.
func (t *Tracker) readShards(request nearbyRequest, evenIfCold bool) nearbyReply {
	var reply nearbyReply
	readable := make([]geo.Shard, 0, len(request.Shards))
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, shard := range request.Shards {
		if evenIfCold || t.warm[t.partitionOf(shard)] {
			readable = append(readable, shard)
		} else {
			reply.Cold = append(reply.Cold, shard)
		}
	}
	found := t.index.Nearest(geo.Search[state]{
		Center: request.Center, RadiusM: request.RadiusM, Limit: request.Limit,
		Shards: readable, SinceMs: request.SinceMs, Accept: t.accept(request.Filter),
	})
	reply.Drivers = make([]Neighbor, len(found))
	for i, n := range found {
		reply.Drivers[i] = Neighbor{
			ID: n.ID, Point: n.Point, DistanceM: n.DistanceM, TimeMs: fixTimeMs(&n.Entry), PlanVersion: uint64(n.Value.planVersion),
			Seats: n.Value.seatCount(), Tags: t.tagSets.tags(n.Value.tags), Busy: n.Value.flags&available == 0,
			Paused: n.Value.flags&paused != 0, Unreliable: unreliable(n.Value.accuracyM),
		}
		if request.Courses {
			reply.Drivers[i].Course = course(n.Value.heading, n.Value.speedMps)
		}
	}
	return reply
}
