package dispatch

import (
	"testing"

	"github.com/hailring/hailring/geo"
)

// The wanted values are in receipts and amendments on disk, and must never change.
func TestStoredHashesStayTheSame(t *testing.T) {
	card := &Card{Customer: "cus", PaymentMethod: "pm"}
	for want, got := range map[uint64]uint64{
		0xcc85a8a3cb68e888: Request{RiderID: "r", Kind: Ride, Seats: 1, Pickup: geo.Point{Lat: 41.15, Lng: -8.61}, Dropoff: geo.Point{Lat: 1e-7, Lng: 2}}.hash(),
		0x6d4ef29635ebfc4b: Request{Kind: Pool, Seats: 2, Requires: []string{"van", "pet"}, PickupAt: 3, Card: card}.hash(),
		0x5ff9649a7a6f7eb1: Request{Kind: Delivery, ReadyAt: 4, DeliverBy: 5, OnAccount: true}.hash(),
		0x5029f87bdf391604: Amend{TripID: "t", Key: "k", Call: 1, Cause: "tip", Amount: 2, Keyless: true, Step: 10, Minimum: 50}.hash(),
		0x74034ddd5c6d6242: Amend{Cause: "waiver", Reason: "why", Party: ByDriver, Card: card, Transfer: new(0)}.hash(),
	} {
		if got != want {
			t.Errorf("got %#x, want %#x", got, want)
		}
	}
}

func TestAnUnlistedFieldCounts(t *testing.T) {
	text := func(pickupAt int64) string { return string(appendRest(nil, Request{PickupAt: pickupAt})) }
	if text(0) != "" || text(1) == "" || text(1) == text(2) {
		t.Errorf("got %q, %q and %q", text(0), text(1), text(2))
	}
}
