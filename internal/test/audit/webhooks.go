package audit

// Delivery is a request that the webhook's endpoint took.
type Delivery struct {
	EventID   string `json:"event_id"`
	WebhookID string `json:"webhook_id"`
	Signed    bool   `json:"signed"`
}

// checkDeliveries checks that the webhook got the whole feed and nothing else, and
// that each trip's events first arrived in the feed's order.
func checkDeliveries(r record, report reporter) {
	if r.Webhook == "" {
		return
	}
	first, eventOf := map[string]int{}, map[string]string{}
	for i, d := range r.Deliveries {
		_, repeated := first[d.EventID]
		if !repeated {
			first[d.EventID] = i
		}
		if !d.Signed {
			report("event %s came with no valid signature", d.EventID)
		}
		if known, used := eventOf[d.WebhookID]; used != repeated || used && known != d.EventID {
			report("event %s came as %s, which is not its one webhook-id", d.EventID, d.WebhookID)
		}
		eventOf[d.WebhookID] = d.EventID
	}
	latest := map[string]int{} // by region and subject
	for _, event := range r.Events {
		at, arrived := first[event.ID]
		subject := r.RegionOf[event.ID] + " " + event.Subject
		if !arrived {
			report("event %s never reached the webhook", event.ID)
		} else if at < latest[subject] {
			report("event %s overtook an earlier one of its trip", event.ID)
		}
		latest[subject] = max(latest[subject], at)
		delete(first, event.ID)
	}
	for _, d := range r.Deliveries {
		if _, extra := first[d.EventID]; extra {
			report("the webhook got event %s, which is not in the feed", d.EventID)
		}
	}
}
