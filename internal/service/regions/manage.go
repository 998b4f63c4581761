package regions

import (
	"bytes"
	"cmp"
	"context"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/geo/fence"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/internal/service/fences/fencefile"
	"github.com/hailring/hailring/internal/state/partition"
)

// maxAreaPoints keeps the catalog, which holds every area, small.
const maxAreaPoints = 10_000

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)

// CheckName refuses what cannot be a region's name.
func CheckName(name string) error {
	if !validName.MatchString(name) {
		return fault.InvalidField("a region's name must be 1 to 63 letters, digits, dots, hyphens and underscores, and begin with a letter or digit, not %.100q", name)
	}
	return nil
}

func (s *Service) change(ctx context.Context, token uint64, change catalog.RegionChange) error {
	if err := cmp.Or(CheckName(change.Name), s.config.Machines.Require(dispatch.Version3, "a region")); err != nil {
		return err
	}
	_, err := s.config.Editor.Change(ctx, catalog.Change{Token: token, Region: &change})
	return err
}

// SetName names this cluster, once.
func (s *Service) SetName(ctx context.Context, name string) error {
	return s.change(ctx, 0, catalog.RegionChange{Name: name, Own: true})
}

// Put adds or replaces a region, which may be this one. The key is the client's optional Idempotency-Key.
func (s *Service) Put(ctx context.Context, key, name string, urls []string, geoJSON []byte) error {
	if s.Name() == "" {
		return fault.New(fault.Conflict, "region_unnamed", "this cluster does not know which region it is: run hailring regions name NAME first")
	}
	for i, text := range urls {
		var err error
		if urls[i], err = cleanURL(text); err != nil {
			return err
		}
	}
	area, err := readArea(name, geoJSON)
	if err != nil {
		return err
	}
	change := catalog.RegionChange{Name: name, URLs: slices.Compact(slices.Sorted(slices.Values(urls))), Area: fencefile.Encode([]fence.Fence{area})}
	if err := s.change(ctx, catalog.TokenFor(key, "put region "+name), change); err != nil || !s.Federated() {
		return err
	}
	// A move of nobody enrols each partition, so that from the reply on none promises another region's driver.
	_, err = partition.AskAll(ctx, s.config.Machines, s.moving.Call, moveRequest{Region: s.Name()})
	return err
}

func cleanURL(text string) (string, error) {
	u, err := url.Parse(strings.TrimSuffix(strings.TrimSpace(text), "/"))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.String() != u.Scheme+"://"+u.Host {
		return "", fault.InvalidField("urls must be like https://eu-1.example.com:8080, with no path, not %.200q", text)
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err == nil && u.Scheme == "http" && checkPlain(ip) != nil {
		return "", fault.InvalidField("urls: %v", checkPlain(ip))
	}
	return strings.ToLower(u.String()), nil
}

// readArea joins all of a file's shapes into one fence.
func readArea(name string, geoJSON []byte) (fence.Fence, error) {
	parts, _, err := fencefile.Read(bytes.NewReader(geoJSON), fencefile.Options{})
	if err != nil {
		return fence.Fence{}, fault.InvalidField("area: %v", err)
	}
	area, points := fence.Fence{ID: name}, 0
	for _, part := range parts {
		area.Polygons, area.Circles = append(area.Polygons, part.Polygons...), append(area.Circles, part.Circles...)
		points += len(part.Circles) + len(slices.Concat(slices.Concat(part.Polygons...)...))
	}
	if points == 0 || points > maxAreaPoints {
		return area, fault.InvalidField("area has %d points, and needs at least one shape and at most %d points: simplify its outline", points, maxAreaPoints)
	}
	return area, nil
}

// checkDead fails if a region is up, and otherwise waits until this one has all that the remaining
// regions have done so far, since they may have been handed some of its drivers or have taken them.
func (s *Service) checkDead(ctx context.Context, region, advice string) error {
	if _, err := helloCall.to(ctx, s, region, struct{}{}); err == nil {
		return fault.New(fault.Conflict, "region_alive", "region %q is up, and both would promise its drivers: %s", region, advice)
	}
	for began := time.Now(); ; {
		waited, links := time.Since(began), s.Links(ctx)
		behind := slices.IndexFunc(links, func(l client.RegionLink) bool {
			return l.Region != region && (l.State != client.LinkUp || l.LagS == nil || *l.LagS >= waited.Seconds())
		})
		if behind < 0 {
			return nil
		}
		if l := links[behind]; l.State != client.LinkUp || waited > callTimeout || !async.Sleep(ctx, retryPause) {
			return Unreachable(l.Region, "it may have some of those drivers, so its link must be up and current")
		}
	}
}

// Delete forgets a region. Its drivers become this region's, since their requests could no longer
// be relayed. Without force, it is refused whenever a Reclaim would be.
func (s *Service) Delete(ctx context.Context, key, name string, force bool) error {
	if !force && name != s.Name() {
		if err := s.checkDead(ctx, name, "stop it first, or delete it with force to part the two for good"); err != nil {
			return err
		}
	}
	err := s.change(ctx, catalog.TokenFor(key, "delete region "+name), catalog.RegionChange{Name: name, Delete: true})
	if _, unlisted := s.config.Cache.View().Region(name); unlisted == nil || name == s.Name() {
		return err
	}
	// An earlier request may have stopped before it had taken them all.
	if taken, failure := s.takeDrivers(ctx, name); taken > 0 || failure != nil {
		return failure
	}
	return err
}

// Reclaim takes over the drivers of a region that is down, and counts them.
func (s *Service) Reclaim(ctx context.Context, from string) (int, error) {
	f := s.federation()
	r, err := f.view.Region(from)
	if err != nil {
		return 0, err
	}
	l := f.link(from)
	if l == nil {
		return 0, fault.InvalidField("%q is this region: reclaim its drivers at another", from)
	}
	if err := s.checkDead(ctx, from, "they move only by handover"); err != nil {
		return 0, err
	}
	// This region no longer waits to catch up with the other, whatever that one did before it died.
	r.Synced = catalog.Synced{Incarnation: f.view.Incarnation(), Reclaimed: max(r.Synced.Reclaimed, l.survey().greeting.Reclaimed)}
	// It is noted before, in case this stops midway, and after, in case the region returned meanwhile.
	note := func() error {
		return s.change(ctx, 0, catalog.RegionChange{Name: from, Reclaim: s.config.Host.Now().UnixMilli(), Synced: &r.Synced})
	}
	if err := note(); err != nil {
		return 0, err
	}
	count, err := s.takeDrivers(ctx, from)
	s.config.Log.Warn("reclaimed a region's drivers", "region", from, "drivers", count)
	return count, cmp.Or(err, note())
}

type reclaimRequest struct {
	From  string `cbor:"1,keyasint"`
	After string `cbor:"2,keyasint,omitempty"`
}

type reclaimReply struct {
	Count int `cbor:"1,keyasint,omitempty"`
	// Last is as a partition.Run's.
	Last string `cbor:"2,keyasint,omitempty"`
}

func (s *Service) takeDrivers(ctx context.Context, from string) (total int, _ error) {
	counts, err := partition.AskAll(ctx, s.config.Machines, func(ctx context.Context, home int, r reclaimRequest) (count int, _ error) {
		for {
			page, cancel := context.WithTimeout(ctx, 2*callTimeout)
			reply, err := s.reclaiming.Call(page, home, r)
			cancel()
			if count, r.After = count+reply.Count, reply.Last; err != nil || r.After == "" {
				return count, err
			}
		}
	}, reclaimRequest{From: from})
	for _, count := range counts {
		total += count
	}
	s.counts.reclaimed.Add(uint64(total))
	return total, err
}

func (s *Service) serveReclaim(ctx context.Context, home int, r reclaimRequest) (none reclaimReply, _ error) {
	m, err := s.config.Machines.AfterBarrier(ctx, s.config.Host, home)
	if err != nil {
		return none, err
	}
	run, err := m.Drivers(r.After, maxMoves)
	var moves []dispatch.Move
	for _, d := range run.Items {
		if move := (dispatch.Move{Kind: dispatch.MoveReclaim, DriverID: d.ID, Region: r.From}); move.Changes(d, m.Region(), 0) {
			moves = append(moves, move)
		}
	}
	if err == nil && len(moves) > 0 {
		err = s.propose(ctx, home, m.Region(), moves)
	}
	return reclaimReply{len(moves), run.Last}, err
}
