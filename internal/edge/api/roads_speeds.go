package api

import (
	"context"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/edge/api/rest"
	"github.com/hailring/hailring/internal/service/roads"
)

const (
	maxHistoryBytes = 4 << 20
	historyTimeout  = 5 * time.Minute
)

type historyInput struct {
	Name string `path:"name" doc:"The map's name."`
	Body client.History
}

func (s *server) addSpeedRoutes() {
	add(s, rest.Route{Pattern: "POST /v1/roads/{name}/history", ID: "learnSpeeds", Allow: rest.Operators, Tag: "Roads",
		MaxBody: maxHistoryBytes, Timeout: historyTimeout, Summary: "Learn a map's speeds from past trips, and put them in force on every node"}, handler.learnSpeeds)
}

func (h handler) learnSpeeds(ctx context.Context, in *historyInput) (*client.Learnt, error) {
	if err := h.Roads.AwaitLoaded(ctx); err != nil {
		return nil, err
	}
	history := make([]roads.PastTrip, len(in.Body.Trips))
	for i, t := range in.Body.Trips {
		history[i] = roads.PastTrip{
			Pickup: pointOf(t.Pickup), Dropoff: pointOf(t.Dropoff),
			PickedUpMs: t.PickedUpAt.UnixMilli(), TookMs: t.DroppedOffAt.Sub(t.PickedUpAt).Milliseconds(),
		}
	}
	learnt, err := h.Roads.LearnHistory(ctx, in.Name, history)
	return new(client.Learnt(learnt)), err
}
