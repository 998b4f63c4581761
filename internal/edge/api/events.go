package api

import (
	"bytes"
	"context"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/events"
	"github.com/hailring/hailring/internal/service/trips"
	"github.com/hailring/hailring/internal/state/partition"
)

type eventsInput struct {
	After string  `query:"after" doc:"An earlier page's cursor, or now. Without it, the feed starts at the oldest event kept."`
	Limit int     `query:"limit" default:"100" minimum:"1" maximum:"1000"`
	WaitS float64 `query:"wait_s" minimum:"0" maximum:"60" doc:"How long to wait for an event if there is none."`
}

func (s *server) addEventRoutes() {
	addRaw(s, rest.Route{Pattern: "GET /v1/events", ID: "listEvents", Allow: rest.Backends, Tag: "Events", Timeout: maxWait + rest.RequestTimeout,
		Class: rest.PollIfGiven("wait_s"), Summary: "Read every change of every trip, from a cursor on"}, handler.listEvents)
	s.OpenAPI().Paths["/v1/events"].Get.Responses["200"].Content = rest.JSONContent[client.EventPage](s.Server)
	event := s.OpenAPI().Components.Schemas.Map()["Event"]
	event.Properties["data"] = &huma.Schema{
		OneOf: []*huma.Schema{event.Properties["data"], rest.JSONContent[settlementData](s.Server)[rest.JSONType].Schema},
	}
	event.Properties["data"].OneOf = append(event.Properties["data"].OneOf, rest.JSONContent[profileData](s.Server)[rest.JSONType].Schema)
}

// shownEvent is a client.Event whose data need not be a trip.
type shownEvent struct {
	client.Event
	Data any `json:"data"` // a client.Trip or a settlementData
}

type settlementData struct {
	Settlement client.SettlementRecord `json:"settlement"`
}

type eventPage struct {
	Events []shownEvent `json:"events"`
	Cursor string       `json:"cursor"`
}

type eventsOutput struct {
	Body any // an eventPage, which is documented as the client.EventPage that it decodes into
}

func (h handler) listEvents(ctx context.Context, in *eventsInput) (*eventsOutput, error) {
	if p := input.CheckNumber("wait_s", in.WaitS); p != nil {
		return nil, p
	}
	wait := settings.Seconds(in.WaitS)
	ctx, cancel := context.WithTimeout(ctx, wait+rest.RequestTimeout)
	defer cancel()
	if err := h.Fences.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	page, err := h.Events.Read(ctx, events.Query{After: in.After, Limit: in.Limit, Wait: wait})
	if err != nil {
		return nil, err
	}
	shown := eventPage{Events: make([]shownEvent, len(page.Events)), Cursor: page.Cursor}
	for i, event := range page.Events {
		shown.Events[i] = h.showEvent(event)
	}
	return &eventsOutput{Body: shown}, nil
}

func (s *Services) showEvent(e partition.Event) shownEvent {
	shown := client.Event{
		SpecVersion: "1.0", ID: e.ID(), Source: "/hailring", Type: e.Type(), Subject: e.Subject(), Time: showTime(e.At), DataContentType: rest.JSONType,
	}
	if e.Settlement != nil {
		return shownEvent{shown, settlementData{*showSettlement(e.Settlement)}}
	}
	if e.MovedTo != "" {
		return shownEvent{shown, handoverData{client.Handover{DriverID: strings.TrimPrefix(e.RecordID, "driver:"), Region: e.MovedTo}}}
	}
	if e.Profile != nil {
		return shownEvent{shown, showProfileChange(e.Event)}
	}
	if e.Erased != nil {
		return shownEvent{shown, showErased(e.Event)}
	}
	if e.Trip != nil {
		shown.Data = s.showTrip(trips.View{Trip: e.Trip})
	}
	if x := e.Transaction; x != nil {
		shown.Data.Transaction = &client.Transaction{
			Kind: client.EntryKind(x.Cause), Amount: x.Amount, Currency: x.Currency, Posting: x.Posting, Transfer: x.Transfer, Reason: x.Reason, Party: client.Party(x.Party),
			Actor: x.Actor, Reference: x.Reference,
		}
	}
	if e.Kind == "" { // a change of status has its own time
		shown.Time = shown.Data.History[len(shown.Data.History)-1].Time
	}
	return shownEvent{shown, shown.Data}
}

// EncodeEvent gives an event's JSON as GET /v1/events does.
func (s *Services) EncodeEvent(ctx context.Context, e partition.Event) ([]byte, error) {
	if err := s.Fences.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	var body bytes.Buffer
	err := rest.EncodeJSON(&body, s.showEvent(e))
	return body.Bytes(), err
}
