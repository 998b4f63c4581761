package dispatch_test

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/dispatch/fare"
	"github.com/hailring/hailring/internal/base/wire"
)

// texts visits every exported string and float under v, and makes what leads to them if grow is set.
func texts(v reflect.Value, path string, grow bool, visit func(path string, v reflect.Value)) {
	switch v.Kind() {
	case reflect.String, reflect.Float64:
		visit(path, v)
	case reflect.Pointer:
		if grow {
			v.Set(reflect.New(v.Type().Elem()))
		}
		if !v.IsNil() {
			texts(v.Elem(), path, grow, visit)
		}
	case reflect.Slice:
		if grow {
			v.Set(reflect.MakeSlice(v.Type(), 1, 1))
		}
		for i := range v.Len() {
			texts(v.Index(i), path, grow, visit)
		}
	case reflect.Struct:
		for field, value := range v.Fields() {
			// Prices are the firm's, and the other three end with their trip.
			skipped := field.Type == reflect.TypeFor[*fare.Terms]() || field.Type == reflect.TypeFor[*fare.Fare]() ||
				slices.Contains([]string{"Assignment", "Proposal", "Guesses"}, field.Name)
			if field.IsExported() && !skipped {
				texts(value, strings.TrimPrefix(path+"."+field.Name, "."), grow, visit)
			}
		}
	}
}

// A new field that holds text or a position fails this, until it is scrubbed or listed.
func TestWhatAnErasureLeavesOfAnEvent(t *testing.T) {
	const id, degrees = "kim", 12.345678
	var e dispatch.Event
	texts(reflect.ValueOf(&e).Elem(), "", true, func(_ string, v reflect.Value) {
		if v.Kind() == reflect.String {
			v.SetString(id)
		} else {
			v.SetFloat(degrees)
		}
	})
	e.RecordID, e.Profile.Actor, e.Transaction.Actor, e.Settlement.Account, e.Erased = "rider:"+id, "rider:"+id, "rider:"+id, "driver:"+id, nil
	e.Trip.Payment.Transfers[0].Status = dispatch.TransferPending
	freeze := dispatch.Freeze{Keys: dispatch.Keyring{{Cluster: "here"}}}
	for _, role := range []dispatch.Party{dispatch.ByRider, dispatch.ByDriver} {
		hash := freeze.Keys[0].Hash(dispatch.Person{Role: role, ID: id})
		i, _ := freeze.Index(hash)
		freeze.People = slices.Insert(freeze.People, i, dispatch.Frozen{Hash: hash, Generation: 1})
	}
	before := string(wire.Marshal(e))
	scrubbed := (&dispatch.Scrubber{Freeze: &freeze}).Event(e)
	if string(wire.Marshal(e)) != before {
		t.Error("the stored record was changed in place")
	}

	// Each of these is one of the rules' words, an id that is no person's, or the name of a member of staff.
	kept := strings.Fields(`Kind MovedTo Profile.Fields Settlement.ID Settlement.Cause Settlement.Currency Settlement.Actor
		Transaction.Cause Transaction.Currency Transaction.Party Transaction.Reference
		Trip.ID Trip.Status Trip.City Trip.Request.Kind Trip.Request.AccountID Trip.Extras.Name Trip.Review.Status Trip.Review.Actor
		Trip.History.Status Trip.History.By Trip.History.Action Trip.History.Actor Trip.Edits.By Trip.Edits.Actor Trip.Edits.Fields
		Trip.Candidates.Outcome Trip.Candidates.Routing
		Trip.Payment.Transfers.Cause Trip.Payment.Transfers.Charge Trip.Payment.Transfers.Previous Trip.Payment.Transfers.Instead Trip.Payment.Transfers.Actor
		Trip.Payment.Transfers.Outcome.Reference Trip.Payment.Transfers.Outcome.Code
		Trip.Payment.Reversals.Cause Trip.Payment.Reversals.Reference Trip.Payment.Reversals.Status Trip.Payment.Reversals.Code Trip.Payment.Reversals.Charge`)
	texts(reflect.ValueOf(scrubbed), "", false, func(path string, v reflect.Value) {
		left := v.Kind() == reflect.String && strings.Contains(v.String(), id) || v.Kind() == reflect.Float64 && v.Float() == degrees
		if left != slices.Contains(kept, path) {
			t.Errorf("%s is %v", path, v)
		}
	})

	// The trip's own pending transfer must stay a waiver, or it would charge the card.
	stored := (&dispatch.Scrubber{Freeze: &freeze}).Trip(e.Trip)
	if inEvent, inTrip := scrubbed.Trip.Payment.Transfers[0].Waiver, stored.Payment.Transfers[0].Waiver; inEvent != "" || inTrip != "erased" {
		t.Errorf("a pending waiver is %q in the event, and %q in the trip", inEvent, inTrip)
	}
}

func TestEachOfAPersonsErasuresListsTheTrip(t *testing.T) {
	freeze := dispatch.Freeze{Keys: dispatch.Keyring{{Secret: [16]byte{1}}, {Secret: [16]byte{2}}}}
	for n, key := range freeze.Keys {
		hash := key.Hash(dispatch.Person{Role: dispatch.ByRider, ID: "kim"})
		i, _ := freeze.Index(hash)
		freeze.People = slices.Insert(freeze.People, i, dispatch.Frozen{Hash: hash, Generation: int64(n + 1)})
	}
	s := dispatch.Scrubber{Freeze: &freeze}
	if s.Trip(&dispatch.Trip{Request: dispatch.Request{RiderID: "kim"}}); len(s.Met) != 2 {
		t.Errorf("the trip is listed for %v", s.Met)
	}
}
