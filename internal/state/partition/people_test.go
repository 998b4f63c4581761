package partition_test

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/wire"
	"github.com/hailring/hailring/internal/state/partition"
	"github.com/hailring/hailring/internal/state/partition/partitiontest"
	"github.com/hailring/hailring/ring"
)

// region is a cluster's partitions, driven as package people drives them.
type region struct {
	*partitiontest.Node
	t     *testing.T
	key   dispatch.HashKey
	now   int64
	marks map[*region][]partition.ChangeMark // by reader
}

func newRegion(t *testing.T, name string, partitions int) *region {
	r := &region{Node: partitiontest.New(t, partitions, nil), t: t, key: dispatch.HashKey{Cluster: name}, now: 1000, marks: map[*region][]partition.ChangeMark{}}
	copy(r.key.Secret[:], name)
	r.run("", dispatch.PeopleCommand{Mint: &r.key})
	return r
}

func (r *region) home(id string) int {
	if id == "" {
		return 0
	}
	return ring.Partition(id, len(r.Machines))
}

func (r *region) command(c dispatch.PeopleCommand) dispatch.Command {
	return dispatch.Command{At: r.now, Version: dispatch.Version3, People: &c}
}

func (r *region) run(home string, c dispatch.PeopleCommand) dispatch.Result {
	return r.Dispatch(r.home(home), r.command(c))
}

func (r *region) changes(p int, after partition.ChangeMark, most int, onlyStandings bool) partition.ChangeRun {
	run, err := r.Machines[p].Changes(after, most, onlyStandings)
	if err != nil {
		r.t.Fatal(err)
	}
	return partitiontest.Decode[partition.ChangeRun](r.t, wire.Marshal(run))
}

func (r *region) standings() *dispatch.Standings {
	var all dispatch.Standings
	for _, e := range r.changes(0, partition.ChangeMark{}, 1000, true).Entries {
		all.Add(e)
	}
	return &all
}

func (r *region) merge(entries []dispatch.Entry) {
	for _, e := range entries {
		r.run(e.Home(), dispatch.PeopleCommand{Merge: []dispatch.Entry{e}})
	}
}

// read gives what is new to a reader.
func (r *region) read(reader *region, most int) (entries []dispatch.Entry) {
	if r.marks[reader] == nil {
		r.marks[reader] = make([]partition.ChangeMark, len(r.Machines))
	}
	for p, mark := range r.marks[reader] {
		run := r.changes(p, mark, most, false)
		entries, r.marks[reader][p] = append(entries, run.Entries...), run.Next
	}
	return entries
}

func (r *region) edit(e dispatch.EditProfile) dispatch.Result {
	e.Generation, e.Token = r.standings().Of(e.Person).ErasedAt, dispatch.Token(rand.Uint64())
	return r.run(e.Person.ID, dispatch.PeopleCommand{Edit: &e})
}

func (r *region) dropErased(p dispatch.Person) {
	r.run(p.ID, dispatch.PeopleCommand{Drop: &dispatch.DropProfile{Person: p, Generation: r.standings().Of(p).ErasedAt, Key: r.key}})
}

func (r *region) profile(p dispatch.Person) *dispatch.Profile {
	profile, err := r.Machines[r.home(p.ID)].Profile(p)
	if err != nil {
		r.t.Fatal(err)
	}
	if profile == nil {
		return nil
	}
	return profile.Shared()
}

// heal exchanges changes until there are none, which fails if an echo never stops.
func heal(t *testing.T, regions ...*region) {
	t.Helper()
	for round, moved := 0, true; moved; round++ {
		if moved = false; round > 2*len(regions) {
			t.Fatal("the regions keep sending each other changes")
		}
		for _, from := range regions {
			for _, to := range regions {
				entries := from.read(to, 1000)
				to.merge(entries)
				moved = moved || entries != nil
			}
		}
	}
}

var (
	driverAnn = dispatch.Person{Role: dispatch.ByDriver, ID: "ann"}
	riderAnn  = dispatch.Person{Role: dispatch.ByRider, ID: "ann"}
)

// Three regions with different clocks write apart, and get each other's pages late, twice and
// out of order. A model says which suspensions each has seen, and so which must survive.
func TestRegionsConvergeWhateverTheOrder(t *testing.T) {
	people := []dispatch.Person{driverAnn, riderAnn, {Role: dispatch.ByRider, ID: "bob"}}
	for seed := range uint64(25) {
		random := rand.New(rand.NewPCG(seed, 18))
		regions := []*region{newRegion(t, "a", 1), newRegion(t, "b", 3), newRegion(t, "c", 4)}
		var pages [][]dispatch.Entry
		unlifted := map[dispatch.Standing]dispatch.Person{}
		erasedAt := map[dispatch.Person]int64{}
		text := func() *string { return []*string{nil, new(""), new("x"), new("y")}[random.IntN(4)] }
		for range 120 {
			r, p := regions[random.IntN(3)], people[random.IntN(3)]
			r.now += random.Int64N(3) // so that stamps often tie
			switch all := r.standings(); random.IntN(14) {
			case 0:
				entries := all.Suspend(p, r.key, r.now)
				unlifted[*entries[0].Standing] = p
				r.merge(entries)
			case 1:
				maps.DeleteFunc(unlifted, func(s dispatch.Standing, whose dispatch.Person) bool {
					keyKnown := slices.ContainsFunc(all.Keys, func(k dispatch.HashKey) bool { return k.Hash(p) == s.Hash })
					return whose == p && keyKnown && all.ByHash[s.Hash].SuspendedAt >= s.SuspendedAt
				})
				r.merge(all.Lift(p))
			case 2:
				r.merge(dispatch.Revoke(p, r.key, r.now))
			case 3:
				if random.IntN(3) == 0 {
					entries := all.Erase(p, r.key, r.now)
					erasedAt[p] = max(erasedAt[p], entries[0].Standing.ErasedAt)
					r.merge(entries)
					r.dropErased(p)
				}
			case 4:
				r.Reopen(random.IntN(len(r.Machines)))
			case 5, 6:
				pages = append(pages, r.read(nil, 1+random.IntN(3)))
			case 7, 8, 9:
				if pages != nil {
					r.merge(pages[random.IntN(len(pages))])
				}
			default:
				r.edit(dispatch.EditProfile{
					Person: p, Whole: random.IntN(2) == 0, Name: text(), Phone: text(), NoMetadata: random.IntN(4) == 0,
					SetVehicles: random.IntN(3) == 0, Vehicles: [][]string{nil, {}, {"cab"}}[random.IntN(3)],
					Metadata: []dispatch.Pair{{Key: fmt.Sprint(random.IntN(3)), Value: []string{"", "u", "v"}[random.IntN(3)]}},
				})
			}
		}
		heal(t, regions...)
		for _, p := range people {
			for _, r := range regions {
				r.dropErased(p)
				r.merge(slices.Concat(pages...))
				access := r.standings().Of(p)
				if want := slices.Contains(slices.Collect(maps.Values(unlifted)), p); access.Suspended != want || access.ErasedAt != erasedAt[p] || access != regions[0].standings().Of(p) {
					t.Fatalf("seed %d: region %s has %+v for %s, want suspended %v and erased at %d", seed, r.key.Cluster, access, p, want, erasedAt[p])
				}
				got, first := r.profile(p), regions[0].profile(p)
				if !bytes.Equal(wire.Marshal(got), wire.Marshal(first)) || got != nil && got.Generation < erasedAt[p] {
					t.Fatalf("seed %d: region %s has %+v, and the first %+v; erased at %d", seed, r.key.Cluster, got, first, erasedAt[p])
				}
			}
		}
	}
}

func TestWritesDuringACutMergeFieldByField(t *testing.T) {
	a, b := newRegion(t, "a", 2), newRegion(t, "b", 3)
	a.edit(dispatch.EditProfile{Person: riderAnn, Name: new("Ann"), Phone: new("1"), Metadata: []dispatch.Pair{{Key: "old", Value: "x"}}})
	heal(t, a, b)
	// The PUT is later and repeats the old phone, which it must not stamp. Region b's clock is behind.
	a.now = 9000
	b.edit(dispatch.EditProfile{Person: riderAnn, Phone: new("2"), Metadata: []dispatch.Pair{{Key: "b", Value: "y"}}})
	a.edit(dispatch.EditProfile{Person: riderAnn, Whole: true, Name: new("Anne"), Phone: new("1"), NoMetadata: true, Metadata: []dispatch.Pair{{Key: "a", Value: "z"}}})
	heal(t, a, b)
	for _, r := range []*region{a, b} {
		if p := r.profile(riderAnn); p.Name.Value != "Anne" || p.Phone.Value != "2" || fmt.Sprint(p.Pairs()) != "[{a z} {b y}]" {
			t.Errorf("region %s has %+v", r.key.Cluster, p)
		}
	}
}

func TestAnErasedProfileLeavesNoIDAndStaysGone(t *testing.T) {
	r, person := newRegion(t, "a", 1), dispatch.Person{Role: dispatch.ByRider, ID: "zebedee"}
	copied := []dispatch.Entry{{Profile: &dispatch.Profile{Person: person, Name: dispatch.Stamped[string]{Value: "Z", At: 1 << 50}}}}
	r.merge(copied)
	r.merge(r.standings().Erase(person, r.key, r.now))
	r.dropErased(person)

	r.merge(copied)
	late := r.run(person.ID, dispatch.PeopleCommand{Edit: &dispatch.EditProfile{Person: person, Token: 1, Name: new("Z")}})
	if late.Refusal == nil || late.Refusal.Code != dispatch.ProfileErased {
		t.Errorf("a write from before the erasure gave %+v", late)
	}
	for key, value := range r.Disks[0].Values {
		if bytes.Contains(append([]byte(key), value...), []byte(person.ID)) {
			t.Errorf("the key %q still holds the id", key)
		}
	}
	if again := r.edit(dispatch.EditProfile{Person: person, Phone: new("1")}); again.Refusal != nil || again.Profile.Name.Value != "" {
		t.Errorf("a write after the erasure gave %+v", again)
	}
}

func TestRemovedMetadataIsBounded(t *testing.T) {
	a, b := newRegion(t, "a", 1), newRegion(t, "b", 1)
	for i := range 210 {
		a.edit(dispatch.EditProfile{Person: riderAnn, Whole: true, NoMetadata: true, Metadata: []dispatch.Pair{{Key: "kept", Value: "x"}, {Key: fmt.Sprint(i), Value: "y"}}})
		if i == 5 {
			heal(t, a, b)
		}
	}
	heal(t, a, b)
	if p := b.profile(riderAnn); fmt.Sprint(p.Pairs()) != "[{209 y} {kept x}]" || len(p.Metadata) > 20 {
		t.Errorf("the profile has %v, among %d keys", p.Pairs(), len(p.Metadata))
	}
}

func TestTheChangeFeedIsTheSameInAnyBatchesAndFreeWhenIdle(t *testing.T) {
	one, each := newRegion(t, "a", 1), newRegion(t, "a", 1)
	var commands [][]byte
	for i := range 6 {
		c := dispatch.PeopleCommand{Edit: &dispatch.EditProfile{Person: []dispatch.Person{riderAnn, driverAnn}[i%2], Token: dispatch.Token(i + 1), Name: new(fmt.Sprint(i))}}
		if i == 5 {
			c = dispatch.PeopleCommand{Drop: &dispatch.DropProfile{Person: driverAnn, Generation: 5, Key: one.key}}
		}
		commands = append(commands, partition.Command(one.command(c)))
		each.Commit(0, commands[i])
	}
	one.Commit(0, commands...)
	if !maps.EqualFunc(one.Disks[0].Values, each.Disks[0].Values, bytes.Equal) {
		t.Error("the replicas differ")
	}
	if entries := each.read(nil, 10); len(entries) != 2 || entries[0].Key == nil || entries[1].Profile.Name.Value != "4" {
		t.Errorf("the feed has %+v, want the key and the last profile", entries)
	}
	each.Disks[0].Reads = 0
	if entries := each.read(nil, 10); entries != nil || each.Disks[0].Reads > 0 {
		t.Errorf("an idle feed gave %v after %d reads", entries, each.Disks[0].Reads)
	}
	each.Disks[0].Set(partition.RestoredRecord(500))
	if each.Reopen(0); len(each.read(nil, 10)) != 2 {
		t.Error("after a restore, the feed does not begin again")
	}
}
