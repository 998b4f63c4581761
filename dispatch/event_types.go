package dispatch

// EventTypes lists the type of every event. A webhook may ask for no other.
func EventTypes() []string {
	types := []string{
		EventPaymentSucceeded, EventPaymentFailed, EventPaymentWaived, EventTipAdded,
		EventDisputeOpened, EventDisputeWon, EventDisputeLost, EventDisputeUpdated, EventSettlementRecorded,
		EventRefundGranted, EventRefundSucceeded, EventRefundFailed, EventRefundWaived,
		EventAdjustmentPosted, EventReviewCharged, EventReviewWaived,
		EventPersonErased,
		EventUpdated, EventStopDone, EventStopFailed, EventExtraSet,
		EventProfileUpdated, EventProfileSuspended, EventProfileReinstated, EventTokensRevoked, EventRated, EventHandedOver,
	}
	for _, status := range []Status{Scheduled, Searching, Offered, Accepted, Arrived, InProgress, Completed, Cancelled, Unmatched} {
		types = append(types, "trip."+string(status))
	}
	return types
}
