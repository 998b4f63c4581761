package regions

import (
	"context"
	"slices"
	"time"

	"github.com/hailring/hailring/geo"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/ring"
)

const (
	// retryWindow is how long after a border has moved a booking's key is looked for on its old side.
	retryWindow = 10 * time.Minute
	// maxFormer is enough for every area to be redrawn.
	maxFormer = catalog.MaxRegions
)

// formerAtlas is one that has been replaced.
type formerAtlas struct {
	*atlas
	replacedAt time.Time
}

func (a formerAtlas) expired() bool { return time.Since(a.replacedAt) > retryWindow }

// formerFor gives the former atlases of the federation that follows this one.
func (f *federation) formerFor(next *atlas) []formerAtlas {
	former := slices.DeleteFunc(slices.Clone(f.former), formerAtlas.expired)
	if f.view != nil && next != f.atlas {
		former = append(former, formerAtlas{f.atlas, time.Now()})
	}
	return slices.Delete(former, 0, max(0, len(former)-maxFormer))
}

type bookingKey struct {
	RiderID string `cbor:"1,keyasint"`
	Key     string `cbor:"2,keyasint"`
}

var hasKeyCall = peerCall[bookingKey, bool]{"has-key"}

// CheckBooking is CheckPoint for a booking, whose key may be empty. A retry belongs
// to the region that has its key, even if a border has just moved across the pickup.
func (s *Service) CheckBooking(ctx context.Context, pickup geo.Point, riderID, key string) error {
	f := s.federation()
	if len(f.links) == 0 {
		return nil
	}
	serving, booking := f.atlas.regionAt(pickup, f.name), bookingKey{riderID, key}
	var before []string
	for _, a := range f.former {
		if key == "" || a.expired() {
			continue
		}
		if region := a.regionAt(pickup, f.name); region != serving && !slices.Contains(before, region) {
			before = append(before, region)
		}
	}
	if serving != f.name {
		if slices.Contains(before, f.name) {
			if has, err := s.serveHasKey(ctx, f.name, booking); has || err != nil {
				return err
			}
		}
		return Elsewhere{serving}
	}
	for _, r := range AskEach(before, func(region string) (bool, error) {
		return Promptly(ctx, s, region, func(ctx context.Context) (bool, error) { return hasKeyCall.to(ctx, s, region, booking) })
	}) {
		if r.Value { // a silent region must not stop a local ride
			return Elsewhere{r.Region}
		}
	}
	return nil
}

func (s *Service) serveHasKey(ctx context.Context, _ string, b bookingKey) (bool, error) {
	return s.receipts.Call(ctx, ring.Partition(b.RiderID, s.config.Machines.Partitions()), b)
}

func (s *Service) serveReceipt(ctx context.Context, home int, b bookingKey) (bool, error) {
	m, err := s.config.Machines.AfterBarrier(ctx, s.config.Host, home)
	if err != nil {
		return false, err
	}
	receipt, err := m.Receipt(b.RiderID, b.Key)
	return receipt != nil, err
}
