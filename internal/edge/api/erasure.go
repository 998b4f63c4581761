package api

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/base/async"
	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/edge/api/input"
	"github.com/hailring/hailring/internal/edge/api/problem"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/ops/admission"
	"github.com/hailring/hailring/internal/service/erasure"
	"github.com/hailring/hailring/internal/state/partition"
)

const (
	maxListedErasures = 1000
	erasurePoll       = 200 * time.Millisecond
)

type erasureInput struct {
	Scope
	ID    string  `path:"id" doc:"The rider's or driver's id."`
	WaitS float64 `query:"wait_s" minimum:"0" maximum:"60" doc:"How long to wait for the erasure to be done."`
}

type personalDataInput struct {
	Scope
	ID string `path:"id" doc:"The rider's or driver's id."`
}

type eraseOutput struct {
	Status int
	Body   client.Erasure
}

func (s *server) addErasureRoutes() {
	const tag = "People"
	for role, name := range map[dispatch.Party]string{dispatch.ByRider: "Rider", dispatch.ByDriver: "Driver"} {
		path, whom := "/v1/"+string(role)+"s/{id}", "a "+string(role)
		addRaw(s, rest.Route{Pattern: "DELETE " + path, ID: "erase" + name, Allow: rest.Desk, Tag: tag, Timeout: erasure.Timeout + maxWait,
			Class: rest.PollIfGiven("wait_s"), Summary: "Erase " + whom + ", unless a trip or a payment is open or they are owed money"},
			func(h handler, ctx context.Context, in *erasureInput) (*eraseOutput, error) {
				return h.erase(ctx, role, in)
			})
		responses := s.OpenAPI().Paths[path].Delete.Responses
		responses["202"] = &huma.Response{Description: "The erasure is under way.", Content: responses["200"].Content}

		add(s, rest.Route{Pattern: "GET " + path + "/erasure", ID: "get" + name + "Erasure", Allow: rest.Desk, Tag: tag, Timeout: maxWait + rest.RequestTimeout,
			Class: rest.PollIfGiven("wait_s"), Summary: "Read how far " + whom + "'s erasure has come"},
			func(h handler, ctx context.Context, in *erasureInput) (*client.Erasure, error) {
				return h.awaitErasure(ctx, role, in, h.Erasures.Status)
			})

		addRaw(s, rest.Route{Pattern: "GET " + path + "/data", ID: "get" + name + "Data", Allow: slices.Concat(rest.Backends, rest.Roles{auth.Role(role)}), Tag: tag,
			Class: rest.Always(admission.Query), Summary: "Download all that is kept about " + whom},
			func(h handler, _ context.Context, in *personalDataInput) (*huma.StreamResponse, error) {
				return h.downloadPerson(dispatch.Person{Role: role, ID: in.ID}, in.Scope)
			})
		s.OpenAPI().Paths[path+"/data"].Get.Responses["200"].Content = rest.JSONContent[client.PersonalData](s.Server)
	}
	add(s, rest.Route{Pattern: "GET /v1/erasures", ID: "listErasures", Allow: rest.Backends, Tag: tag,
		Summary: "List the erasures that are pending or deferred in this region"}, handler.listErasures)

	data := s.OpenAPI().Components.Schemas.Map()["Event"].Properties["data"]
	data.OneOf = append(data.OneOf, rest.JSONContent[erasedData](s.Server)[rest.JSONType].Schema)
}

func (h handler) erase(ctx context.Context, role dispatch.Party, in *erasureInput) (*eraseOutput, error) {
	e, err := h.awaitErasure(ctx, role, in, h.Erasures.Erase)
	switch {
	case err != nil:
		return nil, err
	case e.Status == client.ErasureDone:
		return &eraseOutput{http.StatusOK, *e}, nil
	}
	return &eraseOutput{http.StatusAccepted, *e}, nil
}

// awaitErasure gives the erasure that find begins or looks up, once it is done or the wait is over.
func (h handler) awaitErasure(ctx context.Context, role dispatch.Party, in *erasureInput, find func(context.Context, dispatch.Person) (*partition.Erasure, error)) (*client.Erasure, error) {
	if err := problem.First(input.CheckID("id", in.ID), input.CheckNumber("wait_s", in.WaitS)); err != nil {
		return nil, err
	}
	person := dispatch.Person{Role: role, ID: in.ID}
	finding, cancel := context.WithTimeout(ctx, erasure.Timeout)
	defer cancel()
	e, err := find(finding, person)
	if err != nil {
		return nil, err
	}
	if e == nil {
		return nil, fault.New(fault.NotFound, "erasure_not_found", "%s %q has not been erased", role, in.ID)
	}
	waiting, cancel := context.WithTimeout(ctx, settings.Seconds(in.WaitS))
	defer cancel()
	for {
		shown := showErasure(e)
		if !in.Local && h.Regions.Federated() {
			shown = h.gatherErasure(ctx, person, shown)
		}
		if shown.Status == client.ErasureDone || !async.Sleep(waiting, erasurePoll) {
			return &shown, nil
		}
		if now, _ := h.Erasures.Status(waiting, person); now != nil { // after a failure, the last one stands
			e = now
		}
	}
}

func (h handler) listErasures(ctx context.Context, _ *struct{}) (*client.ErasureList, error) {
	all, err := h.Erasures.Unfinished(ctx, maxListedErasures)
	list := client.ErasureList{Erasures: make([]client.Erasure, len(all))}
	for i, e := range all {
		list.Erasures[i] = showErasure(e)
	}
	return &list, err
}

func showErasure(e *partition.Erasure) client.Erasure {
	shown := client.Erasure{Hash: e.Hash.String(), Status: client.ErasurePending, RequestedAt: showTime(e.Generation), DoneAt: showOptionalTime(e.DoneAt)}
	switch e.Stage {
	case partition.ErasureDeferred:
		shown.Status, shown.Reason = client.ErasureDeferred, &client.ErasureReason{Code: string(e.Obstacle.Code), Detail: e.Obstacle.Detail}
	case partition.ErasureDone:
		shown.Status = client.ErasureDone
	}
	return shown
}

type erasedData struct {
	Erased client.ErasedPerson `json:"erased"`
}

func showErased(e dispatch.Event) erasedData {
	return erasedData{client.ErasedPerson{Hash: e.RecordID, TripIDs: append([]string{}, e.Erased.TripIDs...), More: e.Erased.More}}
}
