package api

import (
	"context"
	"net/http"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/trips"
)

// recoveryTimeout allows for comparing whole replicas, and for copying them.
const recoveryTimeout = 2 * time.Hour

// slowReply is embedded in the input of a route that may outlast the server's WriteTimeout.
type slowReply struct{ upload }

func (r *slowReply) allow() {
	_ = http.NewResponseController(r.response).SetWriteDeadline(time.Now().Add(recoveryTimeout + rest.RequestTimeout))
}

type recoveryPlanInput struct {
	slowReply
	Keep []string `query:"keep" maxItems:"64" doc:"Nodes' ids, separated by commas. Where replicas conflict, the first that has one is the survivor."`
}

type differencesInput struct {
	slowReply
	Partition int    `query:"partition" required:"true" doc:"One that the plan shows a conflict for."`
	Cursor    string `query:"cursor" doc:"From the previous page."`
}

type recoverInput struct {
	slowReply
	Body client.RecoveryRequest
}

func (s *server) addRecoveryRoutes() {
	const tag = "Cluster"
	add(s, rest.Route{Pattern: "GET /v1/recovery", ID: "planRecovery", Allow: rest.Operators, Tag: tag, Timeout: recoveryTimeout,
		Summary: "See how the partitions that cannot mend themselves would be recovered"}, handler.planRecovery)
	add(s, rest.Route{Pattern: "GET /v1/recovery/differences", ID: "listDifferences", Allow: rest.Operators, Tag: tag, Timeout: recoveryTimeout,
		Summary: "List the trips and money on which a partition's replicas conflict"}, handler.listDifferences)
	add(s, rest.Route{Pattern: "POST /v1/recovery", ID: "recover", Allow: rest.Operators, Tag: tag, Timeout: recoveryTimeout,
		Summary: "Carry out a plan of recovery, which may lose writes for good"}, handler.recover)
}

func (h handler) planRecovery(ctx context.Context, in *recoveryPlanInput) (*client.RecoveryPlan, error) {
	in.allow()
	plan, err := h.Recovery.Plan(ctx, in.Keep)
	return &plan, err
}

func (h handler) recover(ctx context.Context, in *recoverInput) (*client.Recovery, error) {
	in.allow()
	done, err := h.Recovery.Recover(ctx, in.Body)
	return &done, err
}

func (h handler) listDifferences(ctx context.Context, in *differencesInput) (*client.DifferencePage, error) {
	in.allow()
	differences, next, err := h.Recovery.Differences(ctx, in.Partition, in.Cursor)
	page := client.DifferencePage{Differences: make([]client.Difference, len(differences)), Cursor: client.Optional(next)}
	for i, d := range differences {
		page.Differences[i] = client.Difference{TripID: d.TripID, Partition: in.Partition}
		for _, v := range d.Versions {
			shown := client.TripVersion{Node: v.Node, Ledger: showEntries(v.Ledger, showEntry)}
			if v.Trip != nil {
				shown.Trip = new(h.showTrip(trips.View{Trip: v.Trip}))
				if card := v.Trip.Card; card != nil {
					shown.Card = &client.Card{Customer: card.Customer, PaymentMethod: card.PaymentMethod}
				}
			}
			page.Differences[i].Versions = append(page.Differences[i].Versions, shown)
		}
	}
	return &page, err
}
