package people

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/rpc"
)

const (
	// pageEntries is shared among the nodes. A profile is at most about 50 KB, and mostly 200 bytes.
	pageEntries = 512
	// mergeEntries keeps a command of the largest profiles within the log's limit.
	mergeEntries  = 64
	mergeParallel = 16
)

var feedMethod = rpc.Method{Name: "people.feed", Lane: rpc.Control}

// Cursor is a reader's place in a cluster's changes. An empty one, or another cluster's, is before them all.
type Cursor []byte

type cursor struct {
	Cluster string                 `cbor:"1,keyasint"`
	Marks   []partition.ChangeMark `cbor:"2,keyasint"`
}

// Page is some of a cluster's shared records, each as it is now.
type Page struct {
	Entries []dispatch.Entry `cbor:"1,keyasint,omitempty"`
	// Cursor asks for what follows. Keep it only once the page is merged.
	Cursor Cursor `cbor:"2,keyasint"`
	// More says that the next page has entries already.
	More bool `cbor:"3,keyasint,omitempty"`
	// Skipped lists the partitions that had no leader to read from.
	Skipped []int `cbor:"4,keyasint,omitempty"`
}

// CaughtUp reports whether the reader now has every change that was made before the call.
func (p Page) CaughtUp() bool { return !p.More && len(p.Skipped) == 0 }

// feedRequest asks a node for the changes of the partitions that it leads.
type feedRequest struct {
	Marks []place `cbor:"1,keyasint"`
	// Most bounds the entries of all the runs together.
	Most int `cbor:"2,keyasint,omitempty"`
	// Standings leaves out all else, and AnyReplica has a follower answer too.
	Standings  bool `cbor:"3,keyasint,omitempty"`
	AnyReplica bool `cbor:"4,keyasint,omitempty"`
}

type place struct {
	Partition int                  `cbor:"1,keyasint,omitempty"`
	Mark      partition.ChangeMark `cbor:"2,keyasint,omitzero"`
}

// feedRun answers for one place. If the node could not Read it, it may name the Leader.
type feedRun struct {
	partition.ChangeRun
	Read   bool   `cbor:"10,keyasint,omitempty"`
	Leader string `cbor:"11,keyasint,omitempty"`
}

// Changes reads the shared records that have changed since a cursor. It makes one call
// to each node that leads a partition, and asks no quorum: what a leader has applied is committed.
func (s *Service) Changes(ctx context.Context, after Cursor) (page Page, err error) {
	if err := s.require(); err != nil {
		return page, err
	}
	at, err := wire.Unmarshal[cursor](after)
	if err != nil && len(after) > 0 {
		return page, fault.New(fault.Invalid, "invalid_cursor", "the cursor is not one that a cluster gave")
	}
	if partitions := s.config.Machines.Partitions(); at.Cluster != s.config.Cluster || len(at.Marks) != partitions {
		at = cursor{Cluster: s.config.Cluster, Marks: make([]partition.ChangeMark, partitions)}
	}
	if err := s.AwaitLoaded(ctx); err != nil {
		return page, err
	}
	runs, askedAt := make([]feedRun, len(at.Marks)), make([]string, len(at.Marks))
	for range 2 { // the second pass follows redirects
		byNode := map[string][]place{}
		for p, mark := range at.Marks {
			if node := s.config.Router.Leader(p); !runs[p].Read && node != askedAt[p] {
				byNode[node], askedAt[p] = append(byNode[node], place{p, mark}), node
			}
		}
		var calls sync.WaitGroup
		for node, marks := range byNode {
			calls.Go(func() {
				for i, run := range s.ask(ctx, node, feedRequest{Marks: marks, Most: max(1, pageEntries/len(byNode))}) {
					runs[marks[i].Partition] = run
				}
			})
		}
		calls.Wait()
	}
	for p, run := range runs {
		if !run.Read {
			page.Skipped = append(page.Skipped, p)
			continue
		}
		at.Marks[p], page.More = run.Next, page.More || run.More
		page.Entries = append(page.Entries, slices.DeleteFunc(run.Entries, s.erasedEntry)...)
	}
	page.Cursor = wire.Marshal(at)
	return page, nil
}

func (s *Service) erasedEntry(e dispatch.Entry) bool { return e.Profile != nil && s.erased(e.Profile) }

// ask gives a run for each of the request's marks, and tells the router of those that the node did not read.
func (s *Service) ask(ctx context.Context, node string, request feedRequest) (runs []feedRun) {
	if router := s.config.Router; node == router.Self() {
		runs = s.readFeed(request)
	} else if router.Reachable(node) {
		ctx, cancel := context.WithTimeout(ctx, askTimeout)
		defer cancel()
		if reply, err := s.config.Network.Call(ctx, node, feedMethod, wire.Marshal(request)); err == nil {
			runs, _ = wire.Unmarshal[[]feedRun](reply) // judged by its length
		}
	}
	if len(runs) != len(request.Marks) {
		runs = make([]feedRun, len(request.Marks))
	}
	for i, run := range runs {
		if !run.Read && !request.AnyReplica {
			s.config.Router.Redirect(request.Marks[i].Partition, node, run.Leader)
		}
	}
	return runs
}

func (s *Service) handleFeed(_ context.Context, _ string, data []byte) ([]byte, error) {
	request, err := wire.Unmarshal[feedRequest](data)
	if err != nil {
		return nil, err
	}
	for _, at := range request.Marks {
		if at.Partition < 0 || at.Partition >= s.config.Machines.Partitions() {
			return nil, fmt.Errorf("there is no partition %d", at.Partition)
		}
	}
	return wire.Marshal(s.readFeed(request)), nil
}

func (s *Service) readFeed(request feedRequest) []feedRun {
	runs, room := make([]feedRun, len(request.Marks)), request.Most
	for i, at := range request.Marks {
		run, status := &runs[i], s.config.Host.Status(at.Partition)
		if status == nil {
			continue
		}
		if !status.Leading && !request.AnyReplica {
			run.Leader = status.Leader
			continue
		}
		// An operator's token must work during a restore or a recovery, to finish it.
		switch m, err := s.config.Machines.EvenIfSealed(at.Partition); {
		case request.Standings && errors.Is(err, partition.ErrRestoring):
			run.Next, run.Read = at.Mark, true
		case err != nil:
		case request.Standings:
			run.ChangeRun, err = readStandings(m, at.Mark)
			run.Read = err == nil
		default:
			run.ChangeRun, err = m.Changes(at.Mark, room, false)
			run.Read, room = err == nil, room-len(run.Entries)
		}
	}
	return runs
}

// Merge joins another region's page to this cluster's records. Merging one again, or out of
// order, does no harm. A home that is down fails the call, but holds up no other's entries.
func (s *Service) Merge(ctx context.Context, page Page) error {
	var standings []dispatch.Entry
	byHome := map[int][]dispatch.Entry{}
	for _, e := range page.Entries {
		switch {
		case e == dispatch.Entry{}:
			return errors.New("the other region shares a kind of record that this build does not know: upgrade this region")
		case e.Home() == "":
			standings = append(standings, e)
		default:
			byHome[s.home(e.Home())] = append(byHome[s.home(e.Home())], e)
		}
	}
	// The page's own erasures must be known before its profiles are judged.
	if err := s.mergeInto(ctx, 0, standings); err != nil {
		return err
	}
	if standings != nil {
		if err := s.Sync(ctx); err != nil {
			return err
		}
	}
	if err := s.AwaitLoaded(ctx); err != nil {
		return err
	}
	var merges errgroup.Group
	merges.SetLimit(mergeParallel)
	for _, p := range slices.Sorted(maps.Keys(byHome)) {
		merges.Go(func() error { return s.mergeInto(ctx, p, slices.DeleteFunc(byHome[p], s.erasedEntry)) })
	}
	return merges.Wait()
}

func (s *Service) mergeInto(ctx context.Context, p int, entries []dispatch.Entry) error {
	for batch := range slices.Chunk(entries, mergeEntries) {
		if _, err := s.Commit(ctx, p, dispatch.PeopleCommand{Merge: batch}); err != nil {
			return err
		}
	}
	return nil
}
