package dispatch

import "slices"

// Action is something that a person does to a trip.
type Action string

// The actions. ActionRules says who may take each, and when.
const (
	Accept   Action = "accept"
	Decline  Action = "decline"
	Arrive   Action = "arrive"
	Start    Action = "start"
	Complete Action = "complete"
	Cancel   Action = "cancel"
	// Fail ends a delivery that could not be handed over, as Cancelled.
	Fail Action = "fail"
)

// ReasonNoShow makes a driver's Cancel after Arrive end the trip.
const ReasonNoShow = "no_show"

// Party is who caused a change.
type Party string

// The parties.
const (
	ByRider    Party = "rider"
	ByDriver   Party = "driver"
	ByOperator Party = "operator"
	BySystem   Party = "system"
)

// ActionRule lets one party take one action.
type ActionRule struct {
	Action Action
	By     Party
	// From lists the statuses in which the action is allowed.
	From []Status
	// Reason is what the party's reason must say, or empty if it needs none.
	Reason string
	// Summary describes the action in one line, for the API's reference.
	Summary string
}

const cancelSummary = "Cancel a trip; a driver's cancel sends it back to searching, unless for a no_show"

// ActionRules lists who may take which action in which status. Every replica
// applies it, so it must not be modified, and a new rule needs a new Version.
var ActionRules = []ActionRule{
	{Action: Accept, By: ByDriver, From: []Status{Offered}, Summary: "Accept an offer"},
	{Action: Decline, By: ByDriver, From: []Status{Offered}, Summary: "Decline an offer"},
	{Action: Arrive, By: ByDriver, From: []Status{Accepted}, Summary: "Say that the driver is at the pickup"},
	{Action: Start, By: ByDriver, From: []Status{Accepted, Arrived}, Summary: "Say that the rider is on board"},
	{Action: Complete, By: ByDriver, From: []Status{InProgress}, Summary: "End a trip that was started"},
	{
		Action: Complete, By: ByOperator, From: []Status{InProgress}, Reason: "why the driver cannot complete the trip",
		Summary: "End a started trip that its driver cannot, and bill the quoted route",
	},
	{
		Action: Fail, By: ByDriver, From: []Status{InProgress}, Reason: "why the hand-over failed",
		Summary: "End a delivery that could not be handed over",
	},
	{Action: Cancel, By: ByDriver, From: []Status{Offered, Accepted, Arrived}, Summary: cancelSummary},
	{Action: Cancel, By: ByRider, From: []Status{Scheduled, Searching, Offered, Accepted, Arrived}, Summary: cancelSummary},
	{Action: Cancel, By: ByOperator, From: []Status{Scheduled, Searching, Offered, Accepted, Arrived, InProgress}, Summary: cancelSummary},
}

// Rule returns the entry of ActionRules for this action and party, or nil if the party may never take it.
func (a Action) Rule(by Party) *ActionRule {
	for i := range ActionRules {
		if rule := &ActionRules[i]; rule.Action == a && rule.By == by {
			return rule
		}
	}
	return nil
}

func (a *Act) allowedIn(status Status) bool {
	rule := a.Action.Rule(a.By)
	return rule != nil && slices.Contains(rule.From, status)
}
