package regions

import (
	"context"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/service/people"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	pullInterval = 500 * time.Millisecond
	// saveInterval is how much a new leader may have to read again.
	saveInterval = 10 * time.Second
	// skipAfter is how long offers wait for another region's partition that has no leader, and so promises nobody.
	skipAfter = 10 * time.Second
)

var changesCall = peerCall[people.Cursor, people.Page]{"changes"}

func (s *Service) serveChanges(ctx context.Context, _ string, after people.Cursor) (people.Page, error) {
	return s.config.People.Changes(ctx, after)
}

// generation is that of a new residence of the driver. An older one has been erased.
func (s *Service) generation(driverID string) int64 {
	return s.config.People.Access(dispatch.Person{Role: dispatch.ByDriver, ID: driverID}).ErasedAt
}

// puller reads one region's changes, at the leader of partition 0.
type puller struct {
	*Service
	link    *link
	at      partition.RegionCursor
	saved   string // the cursor
	savedAt time.Time
	// skippedSince is when all that was left to read was in partitions with no leader, or zero.
	skippedSince time.Time
}

// pull merges a region's changes until ctx ends.
func (s *Service) pull(ctx context.Context, m *partition.Machine, l *link) {
	stored, err := m.RegionCursor(l.region)
	if err != nil {
		return // the replica is gone, and the leadership with it
	}
	p := puller{Service: s, link: l, at: stored, saved: string(stored.Cursor)}
	l.caughtUpAt.Store(stored.CaughtUpAt)
	defer l.caughtUpAt.Store(0)
	for failing := false; ctx.Err() == nil; {
		more, err := p.step(ctx)
		if err != nil && !failing && ctx.Err() == nil && l.survey().up {
			s.config.Log.Warn("a region's changes could not be merged; this is tried again", "region", l.region, "error", err)
		}
		if failing = err != nil; !more {
			async.Sleep(ctx, pullInterval)
		}
	}
}

func (p *puller) step(ctx context.Context) (more bool, _ error) {
	ctx, cancel := context.WithTimeout(ctx, 3*callTimeout)
	defer cancel()
	view, seen, began := p.config.Cache.View(), p.link.survey(), p.config.Host.Now()
	if !seen.up {
		return false, nil
	}
	if p.at.Incarnation != view.Incarnation() { // this cluster may have forgotten what it had merged
		p.at = partition.RegionCursor{Region: p.link.region, Incarnation: view.Incarnation()}
	}
	page, err := changesCall.to(ctx, p.Service, p.link.region, p.at.Cursor)
	if err == nil {
		err = p.merge(ctx, page)
	}
	if err != nil {
		return false, err
	}
	if p.at.Cursor = page.Cursor; page.CaughtUp() {
		p.at.CaughtUpAt, p.skippedSince = began.UnixMilli(), time.Time{}
		p.link.caughtUpAt.Store(p.at.CaughtUpAt)
	} else if p.skippedSince.IsZero() && !page.More {
		p.skippedSince = time.Now()
	}
	if page.CaughtUp() || !page.More && time.Since(p.skippedSince) > skipAfter {
		synced := catalog.Synced{Incarnation: view.Incarnation(), Reclaimed: seen.greeting.Reclaimed}
		if r, unlisted := view.Region(p.link.region); unlisted == nil && r.Synced != synced {
			err = p.change(ctx, 0, catalog.RegionChange{Name: r.Name, Synced: &synced})
		}
	}
	if err == nil && p.saved != string(p.at.Cursor) && time.Since(p.savedAt) > saveInterval {
		p.saved, p.savedAt = string(p.at.Cursor), time.Now()
		_, err = p.config.Host.Propose(ctx, catalog.Partition, p.at.Command())
	}
	return page.More, err
}

// merge takes the residences last, so that it knows of the page's erasures by then.
func (s *Service) merge(ctx context.Context, page people.Page) error {
	var others people.Page
	var residents []dispatch.Resident
	for _, e := range page.Entries {
		if e.Resident != nil {
			residents = append(residents, *e.Resident)
		} else {
			others.Entries = append(others.Entries, e)
		}
	}
	if err := s.config.People.Merge(ctx, others); err != nil {
		return err
	}
	_, err := s.move(ctx, s.merges(residents))
	return err
}

// serveLags says, by region, how many milliseconds ago this cluster last had all of its changes.
func (s *Service) serveLags(context.Context, int, struct{}) (map[string]int64, error) {
	lags := map[string]int64{}
	for _, l := range s.federation().links {
		if at := l.caughtUpAt.Load(); at != 0 {
			lags[l.region] = max(0, s.config.Host.Now().UnixMilli()-at)
		}
	}
	return lags, nil
}
