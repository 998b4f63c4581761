// Package stripetest is a fake of the part of Stripe that Hailring uses. Unlike
// stripe-mock it remembers: it honours idempotency keys, counts what it has
// charged, and fails on demand.
package stripetest

import (
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
)

// Key is the only API key that the fake accepts.
const Key = "sk_test_hailring"

// Payment methods with a behaviour of their own. Any other is charged at once.
const (
	Declined   = "pm_card_chargeDeclinedInsufficientFunds"
	NeedsRider = "pm_card_authenticationRequired"
	Slow       = "pm_processing" // processing until it is next read
	Missing    = "pm_missing"
)

// Mismatch is a valid key that cannot see the customers. Its text ends Stripe's error.
type Mismatch string

// The mismatches.
const (
	RightKey     Mismatch = ""
	TestKey      Mismatch = "; a similar object exists in live mode, but a test mode key was used to make this request."
	LiveKey      Mismatch = "; a similar object exists in test mode, but a live mode key was used to make this request."
	OtherAccount Mismatch = "."
)

// Fault is a way for one charge or refund request to go wrong.
type Fault int

// The faults.
const (
	None        Fault = iota
	RateLimit         // 429; nothing happens
	LockTimeout       // 429 with Stripe-Should-Retry; nothing happens
	FailBefore        // 500; nothing happens, and the key is not used up
	FailAfter         // the money moves, and the key gives 500 from then on
	DropAfter         // the money moves, and the connection closes
	HangAfter         // the money moves, and no answer comes
	FailStuck         // nothing happens, and the key gives 500 until it is forgotten
	Reject            // 400 before the key is looked at; nothing happens
)

// Movement is money that has moved.
type Movement struct {
	ID, TripID string
	Kind       string // fare, tip or refund; empty, as is TripID, for a refund made in the dashboard
	Amount     int64  // in Stripe's units
	Currency   string // in lower case
}

// Server is a fake Stripe on a loopback port.
type Server struct {
	// URL is the value for --stripe-url.
	URL string

	http    *httptest.Server
	closing chan struct{}

	mu       sync.Mutex
	mismatch Mismatch
	next     []Fault
	choose   func() Fault
	replies  map[string]reply // by idempotency key
	objects  []*object
	byID     map[string]*object
	requests map[string][]string // idempotency keys, by trip
	events   []event
	hidden   map[string]bool     // by intent
	disputes map[string]*dispute // by intent
	polls    int
}

// Start starts a server. Close it when done.
func Start() *Server { return start(httptest.NewUnstartedServer(nil)) }

// StartOn is Start on a given port.
func StartOn(port net.Listener) *Server {
	return start(&httptest.Server{Listener: port, Config: &http.Server{}})
}

func start(server *httptest.Server) *Server {
	s := &Server{http: server, closing: make(chan struct{}), replies: map[string]reply{}, byID: map[string]*object{}, requests: map[string][]string{}}
	s.hidden, s.disputes = map[string]bool{}, map[string]*dispute{}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/events", s.locked(s.listEvents))
	mux.HandleFunc("GET /v1/disputes", s.locked(s.listDisputes))
	mux.HandleFunc("POST /v1/payment_intents", s.write(s.charge))
	mux.HandleFunc("POST /v1/payment_intents/{id}/cancel", s.locked(s.cancel))
	mux.HandleFunc("POST /v1/refunds", s.write(s.refund))
	mux.HandleFunc("GET /v1/payment_intents", s.locked(s.list))
	mux.HandleFunc("GET /v1/refunds", s.locked(s.list))
	mux.HandleFunc("GET /v1/payment_intents/{id}", s.locked(s.retrieve))
	mux.HandleFunc("GET /v1/refunds/{id}", s.locked(s.retrieve))
	server.Config.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "Bearer "+Key {
			refusal(http.StatusUnauthorized, apiError{Type: invalidRequest, Message: "Invalid API Key provided: " + r.Header.Get("Authorization")}).send(w)
			return
		}
		s.mu.Lock()
		mismatch := s.mismatch
		s.mu.Unlock()
		if mismatch != RightKey {
			badRequest("resource_missing", "No such customer"+string(mismatch)).send(w)
			return
		}
		mux.ServeHTTP(w, r)
	})
	server.Start()
	s.URL = s.http.URL
	return s
}

// Close stops the server, and ends the requests that hang.
func (s *Server) Close() {
	close(s.closing)
	s.http.Close()
}

// FailNext makes the next charge or refund requests fail, one for each fault.
func (s *Server) FailNext(faults ...Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.next = append(s.next, faults...)
}

// FailBy lets choose pick the fault of each request that FailNext does not
// cover. It is called by one goroutine at a time. Nil ends the faults.
func (s *Server) FailBy(choose func() Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.choose = choose
}

// TreatKeyAs makes Key one of another mode or account, or the right one again.
func (s *Server) TreatKeyAs(mismatch Mismatch) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.mismatch = mismatch
}

// ForgetKeys does what 24 hours do at Stripe.
func (s *Server) ForgetKeys() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.replies)
}

// Authenticate has the rider pay a declined intent in the app, and reports whether it could be paid.
func (s *Server) Authenticate(intentID string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.resolve(intentID, succeeded)
}

// Movements lists every charge and refund that has succeeded, oldest first.
func (s *Server) Movements() (moved []Movement) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.objects {
		if o.Status == succeeded {
			moved = append(moved, Movement{ID: o.ID, TripID: o.Metadata.TripID, Kind: o.Metadata.Kind, Amount: o.Amount, Currency: o.Currency})
		}
	}
	return moved
}

// Charges lists the successful charges for a trip: its fare and its tips.
func (s *Server) Charges(tripID string) []Movement {
	return slices.DeleteFunc(s.Movements(), func(m Movement) bool { return m.TripID != tripID || m.Kind == "refund" })
}

// Refunds lists the successful refunds for a trip.
func (s *Server) Refunds(tripID string) []Movement {
	return slices.DeleteFunc(s.Movements(), func(m Movement) bool { return m.TripID != tripID || m.Kind != "refund" })
}

// Keys lists the idempotency key of each request made for a trip, repeats included.
func (s *Server) Keys(tripID string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests[tripID])
}
