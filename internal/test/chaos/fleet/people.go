package fleet

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/test/audit"
)

const (
	clerks     = 2
	writeEvery = 300 * time.Millisecond
	// memberTurn is how long the clerks write about one person. No later write can then hide one that was lost.
	memberTurn = 2 * time.Second
	// revokeTimeout allows for a revocation's wait.
	revokeTimeout = 3 * callTimeout
)

// AddPeople adds profiles, suspensions, revocations, erasures and a village in each region to the
// workload. The cluster must be at version 3, and have a secret.
func (f *Fleet) AddPeople() {
	for _, r := range f.regions {
		f.settleVillage(r)
	}
	f.spawnRider(actor{steady: true}, (*actor).visitAsRider)
	f.spawnRider(actor{}, (*actor).visitAsDriver)
	for i := range clerks {
		clerk := actor{id: actorID("clerk", i), region: f.regions[i%len(f.regions)].name, nodeIndex: i}
		f.spawnRider(clerk, (*actor).keepProfiles)
		f.spawnRider(clerk, (*actor).revokeTokens)
	}
}

// member is the person whom every clerk has in hand just now.
func (f *Fleet) member() audit.Person {
	turn := int(f.Now() / memberTurn)
	return audit.Person{Role: []client.Party{client.ByRider, client.ByDriver}[turn%2], ID: actorID("member", turn)}
}

func (a *actor) keepProfiles(ctx context.Context) {
	for a.pause(ctx, writeEvery) && !a.fleet.quiescing.Load() {
		call := audit.Call{Op: audit.WriteProfile, Person: a.fleet.member(), Key: a.newKey()}
		switch call.Field = []string{audit.Name, audit.Phone, "shared", call.Key}[a.rand.IntN(4)]; {
		case a.chance(0.2):
			call.Op, call.Field = audit.Suspend, ""
		case a.chance(0.25):
			call.Op, call.Field = audit.Lift, ""
		}
		a.do(ctx, call)
	}
}

func (a *actor) revokeTokens(ctx context.Context) {
	for a.pause(ctx, 2*memberTurn) && !a.fleet.quiescing.Load() {
		a.do(ctx, audit.Call{Op: audit.Revoke, Person: a.fleet.member()})
	}
}

func (f *Fleet) callPeople(ctx context.Context, n node, c audit.Call, at client.Point) (err error) {
	update := client.ProfileUpdate{IdempotencyKey: c.Key}
	switch {
	case c.Op == audit.Pulse:
		_, err = n.api.TripPage(ctx, client.TripFilter{PageSize: 1}, "")
		return err
	case c.Op == audit.Appear:
		_, err = n.api.Heartbeat(ctx, c.Person.ID, client.Fix{Lat: at.Lat, Lng: at.Lng})
		return err
	case c.Op == audit.Erase:
		_, err = n.api.Erase(ctx, c.Person.Role, c.Person.ID, 0)
		return err
	case c.Op == audit.Revoke:
		api, err := f.connect(n.url, f.config.Token, revokeTimeout)
		if err == nil {
			_, err = api.RevokeTokens(ctx, client.Revocation{Role: string(c.Person.Role), Subject: c.Person.ID})
		}
		return err
	case c.Op != audit.WriteProfile:
		update.Suspended = new(c.Op == audit.Suspend)
	case c.Field == audit.Name:
		update.Name = &c.Key
	case c.Field == audit.Phone:
		update.Phone = &c.Key
	default:
		update.Metadata = map[string]string{c.Field: c.Key}
	}
	_, err = n.api.PatchProfile(ctx, c.Person.Role, c.Person.ID, update)
	return err
}

// People asks every node about each person whom a call has named. Call it after Stop.
func (f *Fleet) People(ctx context.Context) (all []audit.FinalPerson, _ error) {
	var people []audit.Person
	for _, c := range f.calls {
		if c.Person.ID != "" && !slices.Contains(people, c.Person) {
			people = append(people, c.Person)
		}
	}
	for _, p := range people {
		for _, n := range *f.nodes.Load() {
			final, err := f.readPerson(ctx, n, p)
			if err != nil {
				return nil, fmt.Errorf("reading %v at %s: %w", p, n.url, err)
			}
			all = append(all, final)
		}
	}
	return all, nil
}

func (f *Fleet) readPerson(ctx context.Context, n node, p audit.Person) (final audit.FinalPerson, err error) {
	final = audit.FinalPerson{Person: p, Node: n.url}
	if final.Profile, err = answer(n.api.Profile(ctx, p.Role, p.ID)); err != nil && refusal(err).Status != http.StatusNotFound {
		return final, err
	}
	token, err := auth.SignAt(f.config.Secret.TokenKeys()[0], auth.Caller{Role: auth.Role(p.Role), Subject: p.ID}, f.began, time.Now().Add(time.Hour))
	if err != nil {
		return final, err
	}
	own, err := f.connect(n.url, token, callTimeout)
	if err != nil {
		return final, err
	}
	_, err = own.Profile(ctx, p.Role, p.ID)
	switch final.Revoked, final.Barred = refusal(err).Code == "token_revoked", refusal(err).Code == "suspended"; {
	case final.Revoked, final.Barred, refusal(err).Status == http.StatusNotFound:
		return final, nil
	}
	return final, err
}

// refusal is zero for any other error, or none.
func refusal(err error) client.Problem {
	if problem, refused := errors.AsType[*client.Problem](err); refused {
		return *problem
	}
	return client.Problem{}
}
