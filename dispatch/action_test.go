package dispatch_test

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/test/testkit"
)

var statuses = []dispatch.Status{"scheduled", "searching", "offered", "accepted", "arrived", "in_progress", "completed", "cancelled", "unmatched"}

func TestTheRulesAllowExactlyWhatActionRulesLists(t *testing.T) {
	for _, action := range append(everyAction(), "fly") {
		for _, by := range []dispatch.Party{dispatch.ByRider, dispatch.ByDriver, dispatch.ByOperator, dispatch.BySystem} {
			for _, status := range statuses {
				store := newWorld(t).at("t")
				store.PutTrip(&dispatch.Trip{
					ID: "t", Request: dispatch.Request{Kind: dispatch.Delivery}, Status: status, DriverID: "ann",
					History: []dispatch.Change{{Status: status}}, Attempt: dispatch.Attempt{ExpiresAt: 1},
				})
				result, _, err := dispatch.Apply(store, dispatch.Command{Act: &dispatch.Act{TripID: "t", Action: action, By: by, DriverID: "ann"}})
				rule, changed := action.Rule(by), store.Trip("t").Status != status
				allowed := rule != nil && slices.Contains(rule.From, status)
				if changed != allowed || errors.Is(err, dispatch.ErrUnknownCommand) != (rule == nil) || err == nil && allowed != (result.Refusal == nil) {
					t.Errorf("%s by %s when %s: changed is %v, with %+v, %v", action, by, status, changed, result.Refusal, err)
				}
			}
		}
	}
}

func everyAction() (actions []dispatch.Action) {
	for _, rule := range dispatch.ActionRules {
		actions = append(actions, rule.Action)
	}
	return slices.Compact(actions)
}

func TestTheManualAgreesWithActionRules(t *testing.T) {
	manual := string(testkit.Must(os.ReadFile("../docs/trips.md"))(t))
	ranges := map[string][]dispatch.Status{"any before `in_progress`": statuses[:5], "any that has not ended": statuses[:6]}
	for _, rule := range dispatch.ActionRules {
		cause := "`" + string(rule.Action) + "`"
		if rule.Action == dispatch.Cancel {
			cause = string(rule.By) + " cancels"
		} else if rule.By == dispatch.ByOperator {
			cause = "`force-" + cause[1:]
		}
		for _, status := range statuses {
			listed := slices.ContainsFunc(strings.Split(manual, "\n| "), func(row string) bool {
				from, rest, _ := strings.Cut(row, " | ")
				rest, _, _ = strings.Cut(rest, " |")
				return strings.Contains(rest, cause) &&
					(slices.Contains(ranges[from], status) || slices.Contains(strings.Split(from, ", "), "`"+string(status)+"`"))
			})
			if listed != slices.Contains(rule.From, status) {
				t.Errorf("the manual and ActionRules disagree on %s by %s when %s", rule.Action, rule.By, status)
			}
		}
	}
}
