package stripetest

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// eventsPerPage is far below Stripe's 100, so that every test pages.
const eventsPerPage = 5

// DisputeStatus is one of Stripe's.
type DisputeStatus string

// The statuses. An Inquiry moves no money.
const (
	Inquiry  DisputeStatus = "warning_needs_response"
	Disputed DisputeStatus = "needs_response"
	Won      DisputeStatus = "won"
	Lost     DisputeStatus = "lost"
)

type dispute struct {
	ID       string        `json:"id"`
	Status   DisputeStatus `json:"status"`
	Amount   int64         `json:"amount"`
	Currency string        `json:"currency"`
	Reason   string        `json:"reason"`
	Intent   string        `json:"payment_intent"`
	Created  int64         `json:"created"`
	Moved    []transaction `json:"balance_transactions"`
}

type transaction struct {
	Amount int64 `json:"amount"`
}

// held is what the bank has of the firm's money.
func (d *dispute) held() (amount int64) {
	for _, moved := range d.Moved {
		amount -= moved.Amount
	}
	return amount
}

type event struct {
	ID      string `json:"id"`
	Type    string `json:"type"`
	Created int64  `json:"created"`
	Data    struct {
		Object struct {
			ID     string `json:"id"`
			Intent string `json:"payment_intent"`
		} `json:"object"`
	} `json:"data"`
}

func (s *Server) emit(kind, objectID, intentID string) {
	e := event{ID: fmt.Sprint("evt_", len(s.events)+1), Type: kind, Created: time.Now().Unix()}
	e.Data.Object.ID, e.Data.Object.Intent = objectID, intentID
	s.events = append(s.events, e)
}

// listEvents gives the newest first.
func (s *Server) listEvents(r *http.Request) reply {
	since, _ := strconv.ParseInt(r.FormValue("created[gte]"), 10, 64) // with none, there is no bound
	var types []string
	for name, values := range r.Form {
		if strings.HasPrefix(name, "types[") {
			types = append(types, values...)
		}
	}
	if r.FormValue("starting_after") == "" {
		s.polls++
	}
	listed := slices.DeleteFunc(slices.Clone(s.events), func(e event) bool {
		return e.Created < since || !slices.Contains(types, e.Type) || s.hidden[e.Data.Object.Intent]
	})
	slices.Reverse(listed)
	listed = listed[1+slices.IndexFunc(listed, func(e event) bool { return e.ID == r.FormValue("starting_after") }):]
	return answer(http.StatusOK, struct {
		Data    []event `json:"data"`
		HasMore bool    `json:"has_more"`
	}{listed[:min(len(listed), eventsPerPage)], len(listed) > eventsPerPage})
}

func (s *Server) listDisputes(r *http.Request) reply {
	listed := []*dispute{}
	if d := s.disputes[r.FormValue("payment_intent")]; d != nil {
		listed = append(listed, d)
	}
	return answer(http.StatusOK, map[string][]*dispute{"data": listed})
}

// Polls counts how often the first page of events has been asked for.
func (s *Server) Polls() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.polls
}

// HideEvents keeps a charge's events out of the list, as if they were slow to arrive, or lets them in again.
func (s *Server) HideEvents(intentID string, hide bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hidden[intentID] = hide
}

// RefundInDashboard refunds a charge as a person would, and gives the refund's id, or "" if Stripe refuses.
func (s *Server) RefundInDashboard(intentID string, amount int64) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.refund(url.Values{"payment_intent": {intentID}, "amount": {strconv.FormatInt(amount, 10)}}).status != http.StatusOK {
		return ""
	}
	return s.objects[len(s.objects)-1].ID
}

// FailRefund has the bank send back a refund that had succeeded.
func (s *Server) FailRefund(refundID string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if o := s.byID[refundID]; o != nil && o.Status == succeeded {
		o.Status, o.FailureReason = "failed", "expired_or_canceled_card"
		s.byID[o.Intent].refunded -= o.Amount
		s.emit("refund.failed", o.ID, o.Intent)
	}
}

// Dispute opens a dispute of a whole charge, or takes its dispute to another status.
func (s *Server) Dispute(intentID string, status DisputeStatus) {
	s.mu.Lock()
	defer s.mu.Unlock()
	d := s.disputes[intentID]
	if d == nil {
		intent := s.byID[intentID]
		d = &dispute{ID: "du_" + intentID, Amount: intent.Amount, Currency: intent.Currency, Reason: "fraudulent", Intent: intentID, Created: time.Now().Unix()}
		s.disputes[intentID] = d
		s.emit("charge.dispute.created", d.ID, intentID)
	}
	if d.Status = status; status != Inquiry && d.Moved == nil {
		d.Moved = append(d.Moved, transaction{-d.Amount})
		s.emit("charge.dispute.funds_withdrawn", d.ID, intentID)
	}
	if status == Won || status == Lost {
		s.emit("charge.dispute.closed", d.ID, intentID)
	}
	if status == Won && d.held() > 0 {
		d.Moved = append(d.Moved, transaction{d.Amount})
		s.emit("charge.dispute.funds_reinstated", d.ID, intentID)
	}
}

// Holdings is what Stripe has kept of each trip's charges, after refunds and disputes.
func (s *Server) Holdings() map[string]int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	byTrip := map[string]int64{}
	for _, o := range s.objects {
		if o.Intent == "" && o.Status == succeeded {
			byTrip[o.Metadata.TripID] += o.Amount - o.refunded
			if d := s.disputes[o.ID]; d != nil {
				byTrip[o.Metadata.TripID] -= d.held()
			}
		}
	}
	return byTrip
}

// FailedRefunds lists the ids of the refunds that have come back.
func (s *Server) FailedRefunds() (ids []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.objects {
		if o.FailureReason != "" {
			ids = append(ids, o.ID)
		}
	}
	return ids
}
