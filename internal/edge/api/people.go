package api

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"reflect"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/goccy/go-json/jsontext"
	"golang.org/x/text/language"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/trips"
)

type profileInput struct {
	ID string `path:"id" doc:"The rider's or driver's id."`
}

type writeProfileInput struct {
	ID      string `path:"id" doc:"The rider's or driver's id."`
	Key     string `header:"Idempotency-Key" maxLength:"255" doc:"With it, a retry cannot undo a later change."`
	Body    client.ProfileUpdate
	RawBody []byte // tells null from a field that is left out
}

func (s *server) addProfileRoutes() {
	const tag = "People"
	for _, of := range []struct {
		role dispatch.Party
		name string
	}{{dispatch.ByRider, "Rider"}, {dispatch.ByDriver, "Driver"}} {
		path, whose := " /v1/"+string(of.role)+"s/{id}/profile", "a "+string(of.role)+"'s profile"
		add(s, rest.Route{Pattern: http.MethodGet + path, ID: "get" + of.name + "Profile", Allow: slices.Concat(rest.Desk, rest.Roles{auth.Role(of.role)}), Tag: tag,
			Summary: "Read " + whose}, func(h handler, ctx context.Context, in *profileInput) (*client.Profile, error) {
			return h.getProfile(ctx, dispatch.Person{Role: of.role, ID: in.ID})
		})
		write := func(method string, staff rest.Roles, summary string) {
			add(s, rest.Route{Pattern: method + path, ID: strings.ToLower(method) + of.name + "Profile", Allow: slices.Concat(staff, rest.Roles{auth.Role(of.role)}), Tag: tag,
				Summary: summary}, func(h handler, ctx context.Context, in *writeProfileInput) (*client.Profile, error) {
				return h.writeProfile(ctx, dispatch.EditProfile{Person: dispatch.Person{Role: of.role, ID: in.ID}, Whole: method == http.MethodPut}, in)
			})
		}
		write(http.MethodPut, rest.Backends, "Make or replace "+whose+"; leaving out suspended does not lift it")
		write(http.MethodPatch, rest.Desk, "Change "+whose+"; null clears a field")
	}
	writable := s.OpenAPI().Components.Schemas.Map()["ProfileUpdate"].Properties
	writable["metadata"].AdditionalProperties.(*huma.Schema).Nullable = true
	for name, field := range writable {
		field.Nullable = name != "suspended" && name != "card" // which, as a reference, is nullable already
	}
	add(s, rest.Route{Pattern: "POST /v1/trips/{id}/rating", ID: "rateTrip", Allow: rest.Parties, Tag: tag,
		Summary: "Rate the other side of a completed trip, once"}, handler.rateTrip)
}

// ownProfile admits staff and the person who is named, and then checks the id.
func (h handler) ownProfile(p dispatch.Person) error {
	return cmp.Or(h.actAs(auth.Role(p.Role), p.ID), problem.First(input.CheckID("id", p.ID)))
}

func (h handler) getProfile(ctx context.Context, person dispatch.Person) (*client.Profile, error) {
	if err := h.ownProfile(person); err != nil {
		return nil, err
	}
	p, err := h.People.Profile(ctx, person)
	if err != nil {
		return nil, err
	}
	if p == nil && h.People.Suspended(person.Role, person.ID) { // a suspension outlasts an erasure
		p = &dispatch.Profile{Person: person}
	}
	if p == nil {
		return nil, fault.New(fault.NotFound, "profile_not_found", "%s %q has no profile", person.Role, person.ID)
	}
	return h.showProfile(p), nil
}

func (h handler) writeProfile(ctx context.Context, e dispatch.EditProfile, in *writeProfileInput) (*client.Profile, error) {
	if err := h.ownProfile(e.Person); err != nil {
		return nil, err
	}
	var given map[string]jsontext.Value
	if err := input.DecodeJSON(in.RawBody, &given); err != nil {
		return nil, problem.Malformed(problem.Sentence("", err.Error()))
	}
	if h.caller.Role == auth.Dispatcher && (given["card"] != nil || given["vehicles"] != nil) {
		return nil, problem.Forbidden("only an operator's or a backend's token can set card or vehicles")
	}
	cleared := func(name string) bool { return given[name].Kind() == 'n' || e.Whole && given[name] == nil }
	b := in.Body
	e.Name, e.Phone, e.Language = orCleared(b.Name, cleared("name")), orCleared(b.Phone, cleared("phone")), orCleared(b.Language, cleared("language"))
	e.Metadata, e.NoMetadata = pairsOf(b.Metadata), e.Whole || cleared("metadata")
	err := cmp.Or(checkLanguage(e.Language), trips.CheckPairs(e.Metadata, dispatch.MaxProfileKeys))
	if h.caller.Role.Staff() {
		e.Actor = h.caller.String()
		err = cmp.Or(err, addStaffFields(&e, b, cleared))
	} else {
		err = cmp.Or(h.refuseStaffFields(ctx, e.Person, b, given), err)
	}
	if err != nil {
		return nil, err
	}
	p, err := h.People.Edit(ctx, e, in.Key)
	if err != nil {
		return nil, err
	}
	return h.showProfile(p), nil
}

func checkLanguage(tag *string) error {
	if tag != nil && *tag != "" {
		if _, err := language.Parse(*tag); err != nil {
			return problem.Invalid("language", "must be a BCP 47 tag, such as en or pt-BR")
		}
	}
	return nil
}

func addStaffFields(e *dispatch.EditProfile, b client.ProfileUpdate, cleared func(name string) bool) (err error) {
	e.Suspended = b.Suspended
	switch rider := e.Person.Role == dispatch.ByRider; {
	case rider && b.Vehicles != nil:
		return problem.Invalid("vehicles", "is only for a driver")
	case !rider && b.Card != nil:
		return problem.Invalid("card", "is only for a rider")
	case b.Card != nil && *b.Card != client.SavedCard{}:
		e.Card, err = stripeCard("card", b.Card.Customer, b.Card.PaymentMethod)
	case rider && (b.Card != nil || cleared("card")):
		e.Card = &dispatch.Card{}
	case b.Vehicles != nil:
		for _, id := range *b.Vehicles {
			err = cmp.Or(err, problem.First(input.CheckID("each id in vehicles", id)))
		}
		e.SetVehicles, e.Vehicles = true, append([]string{}, slices.Compact(slices.Sorted(slices.Values(*b.Vehicles)))...)
	case !rider:
		e.SetVehicles = cleared("vehicles")
	}
	return err
}

// refuseStaffFields lets them through only in a whole profile that is sent back with them unchanged.
func (h handler) refuseStaffFields(ctx context.Context, person dispatch.Person, b client.ProfileUpdate, given map[string]jsontext.Value) error {
	if given["card"] == nil && given["vehicles"] == nil && given["suspended"] == nil {
		return nil
	}
	if given["id"] != nil && given["rating"] != nil {
		p, err := h.getProfile(ctx, person)
		if err != nil || reflect.DeepEqual(b.Card, p.Card) && reflect.DeepEqual(b.Vehicles, p.Vehicles) && reflect.DeepEqual(b.Suspended, &p.Suspended) {
			return err
		}
	}
	return problem.Forbidden("only staff can set card, vehicles or suspended")
}

func (h handler) showProfile(p *dispatch.Profile) *client.Profile {
	shown := &client.Profile{
		ID: p.Person.ID, Name: p.Name.Value, Phone: p.Phone.Value, Language: p.Language.Value, Metadata: map[string]string{},
		Suspended: h.People.Suspended(p.Person.Role, p.Person.ID),
	}
	for _, pair := range p.Pairs() {
		shown.Metadata[pair.Key] = pair.Value
	}
	if card := p.DefaultCard(); card != nil {
		shown.Card = (*client.SavedCard)(card)
	}
	if p.Vehicles.Value != nil {
		shown.Vehicles = &p.Vehicles.Value
	}
	if total := p.Rating(); total.Count > 0 {
		shown.Rating = &client.MeanRating{Mean: math.Round(100*float64(total.Stars)/float64(total.Count)) / 100, Count: total.Count}
	}
	return shown
}

type profileData struct {
	Profile client.ProfileChange `json:"profile"`
}

func showProfileChange(e dispatch.Event) profileData {
	role, id, _ := strings.Cut(e.RecordID, ":")
	return profileData{client.ProfileChange{Role: client.Party(role), ID: id, Fields: e.Profile.Fields, Actor: e.Profile.Actor}}
}

func (h handler) rateTrip(ctx context.Context, in *actionInput[client.Rating]) (*client.Trip, error) {
	by := dispatch.Party(in.Body.By)
	if !h.caller.Role.Staff() {
		by = cmp.Or(by, dispatch.Party(h.caller.Role))
	}
	if by == "" {
		return nil, problem.Invalid("by", problem.IsRequired+", unless the token is the rider's or the driver's")
	}
	if err := cmp.Or(h.actAs(auth.Role(by), h.caller.Subject), h.ownTrip(ctx, in.ID)); err != nil {
		return nil, err
	}
	t, err := h.Trips.Record(ctx, in.ID)
	if err == nil {
		t, err = h.People.Rate(ctx, t, by, in.Body.Stars, in.Key)
	}
	return h.tripReply(trips.View{Trip: t}, err)
}

// showRatings gives a rider or a driver only the rating that they gave.
func showRatings(r *dispatch.Ratings, to auth.Role) *client.TripRatings {
	if r == nil {
		return nil
	}
	shown := client.TripRatings{ByRider: r.ByRider.Stars, ByDriver: r.ByDriver.Stars}
	switch to {
	case auth.Rider:
		shown.ByDriver = 0
	case auth.Driver:
		shown.ByRider = 0
	}
	if shown == (client.TripRatings{}) {
		return nil
	}
	return &shown
}
