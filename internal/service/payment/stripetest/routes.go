package stripetest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"
)

const (
	succeeded      = "succeeded"
	processing     = "processing"
	unpaid         = "requires_payment_method"
	invalidRequest = "invalid_request_error"
)

// minimums are the least charges, where they are not 50. Stripe lists none for
// ariary and dinars, which must be worth the minimum of the account's currency.
var minimums = map[string]int64{"gbp": 30, "huf": 17500, "mga": 2000, "kwd": 150}

func uneven(amount int64, currency string) bool {
	return slices.Contains([]string{"bhd", "jod", "kwd", "omr", "tnd"}, currency) && amount%10 != 0
}

// object is a PaymentIntent or a Refund.
type object struct {
	ID            string    `json:"id"`
	Status        string    `json:"status"`
	Amount        int64     `json:"amount"`
	Currency      string    `json:"currency"`
	Metadata      metadata  `json:"metadata"`
	LastError     *apiError `json:"last_payment_error,omitempty"`
	Intent        string    `json:"payment_intent,omitempty"` // a refund's
	CancelledAs   string    `json:"cancellation_reason,omitempty"`
	FailureReason string    `json:"failure_reason,omitempty"` // a refund's
	Created       int64     `json:"created"`

	owner    string // an intent's customer, or a refund's intent
	refunded int64
}

type metadata struct {
	TripID   string `json:"trip_id"`
	Kind     string `json:"kind"`
	Transfer string `json:"hailring_transfer"`
}

type apiError struct {
	Type        string  `json:"type"`
	Code        string  `json:"code,omitempty"`
	DeclineCode string  `json:"decline_code,omitempty"`
	Message     string  `json:"message"`
	Intent      *object `json:"payment_intent,omitempty"`
}

type reply struct {
	status      int
	body        []byte
	shouldRetry string
	params      string // of the request that first got it
}

func answer[T any](status int, body T) reply {
	data, _ := json.Marshal(body) // plain structs always encode
	return reply{status: status, body: data}
}

func refusal(status int, e apiError) reply { return answer(status, map[string]apiError{"error": e}) }

func badRequest(code, message string) reply {
	return refusal(http.StatusBadRequest, apiError{Type: invalidRequest, Code: code, Message: message})
}

func serverError() reply {
	return refusal(http.StatusInternalServerError, apiError{Type: "api_error", Message: "Something went wrong."})
}

func (r reply) retry(should bool) reply {
	r.shouldRetry = strconv.FormatBool(should)
	return r
}

func (r reply) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	if r.shouldRetry != "" {
		w.Header().Set("Stripe-Should-Retry", r.shouldRetry)
	}
	w.WriteHeader(r.status)
	_, _ = w.Write(r.body) // the caller may have gone
}

// write puts an operation behind the faults and the idempotency keys.
func (s *Server) write(operate func(url.Values) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil {
			badRequest("", err.Error()).send(w)
			return
		}
		switch result, fault := s.once(r.Header.Get("Idempotency-Key"), r.PostForm, operate); fault {
		case HangAfter:
			select {
			case <-r.Context().Done():
			case <-s.closing:
			}
			fallthrough
		case DropAfter:
			panic(http.ErrAbortHandler)
		default:
			result.send(w)
		}
	}
}

func (s *Server) once(key string, form url.Values, operate func(url.Values) reply) (reply, Fault) {
	s.mu.Lock()
	defer s.mu.Unlock()
	tripID := form.Get("metadata[trip_id]")
	s.requests[tripID] = append(s.requests[tripID], key)

	fault := None
	if len(s.next) > 0 {
		fault, s.next = s.next[0], s.next[1:]
	} else if s.choose != nil {
		fault = s.choose()
	}
	result, seen := s.replies[key]
	switch {
	case fault == RateLimit:
		result = refusal(http.StatusTooManyRequests, apiError{Type: invalidRequest, Code: "rate_limit", Message: "Too many requests."})
	case fault == LockTimeout:
		result = refusal(http.StatusTooManyRequests, apiError{Type: invalidRequest, Code: "lock_timeout", Message: "The object is busy."}).retry(true)
	case fault == FailBefore:
		result = serverError()
	case fault == Reject:
		result = badRequest("parameter_unknown", "Received unknown parameter.")
	case seen && result.params != form.Encode():
		result = refusal(http.StatusBadRequest, apiError{Type: "idempotency_error", Message: "The key was used with other parameters."})
	case !seen:
		if fault != FailStuck {
			result = operate(form)
		}
		if fault == FailAfter || fault == FailStuck {
			result = serverError().retry(false)
		}
		if result.params = form.Encode(); key != "" {
			s.replies[key] = result
		}
	}
	return result, fault
}

func (s *Server) add(prefix, owner string, amount int64, currency string, form url.Values) *object {
	o := &object{
		ID: fmt.Sprintf("%s_%d", prefix, len(s.objects)+1), Status: succeeded, Amount: amount, Currency: currency, owner: owner,
		Intent: form.Get("payment_intent"), Created: time.Now().Unix(),
		Metadata: metadata{TripID: form.Get("metadata[trip_id]"), Kind: form.Get("metadata[kind]"), Transfer: form.Get("metadata[hailring_transfer]")},
	}
	s.objects, s.byID[o.ID] = append(s.objects, o), o
	return o
}

func (s *Server) charge(form url.Values) reply {
	amount, _ := strconv.ParseInt(form.Get("amount"), 10, 64) // a bad one is too small
	method := form.Get("payment_method")
	switch {
	case form.Get("confirm") != "true" || form.Get("off_session") != "true" || form.Get("customer") == "":
		return badRequest("parameter_missing", "The fake takes only confirmed off-session payments of a customer.")
	case amount < cmp.Or(minimums[form.Get("currency")], 50):
		return badRequest("amount_too_small", "Amount must convert to at least 50 cents.")
	case uneven(amount, form.Get("currency")):
		return badRequest("invalid_amount", "The amount must be evenly divisible by 10.")
	case method == Missing:
		return badRequest("resource_missing", "No such PaymentMethod.")
	}
	o := s.add("pi", form.Get("customer"), amount, form.Get("currency"), form)
	decline := apiError{Type: "card_error", Code: "card_declined", DeclineCode: "insufficient_funds", Message: "Your card was declined."}
	switch method {
	case Slow:
		o.Status = processing
	case NeedsRider:
		decline.Code, decline.DeclineCode = "authentication_required", "authentication_required"
		fallthrough
	case Declined:
		o.Status, o.LastError = unpaid, new(decline)
		decline.Intent = o
		return refusal(http.StatusPaymentRequired, decline)
	}
	return answer(http.StatusOK, o)
}

func (s *Server) refund(form url.Values) reply {
	amount, _ := strconv.ParseInt(form.Get("amount"), 10, 64) // a bad one is refused below
	intent := s.byID[form.Get("payment_intent")]
	switch {
	case intent == nil || intent.Status != succeeded:
		return badRequest("resource_missing", "No such successful PaymentIntent.")
	case s.disputes[intent.ID] != nil && s.disputes[intent.ID].held() > 0:
		return badRequest("charge_disputed", "The charge has been charged back.")
	case amount < 1 || amount > intent.Amount-intent.refunded:
		return badRequest("amount_too_large", "The refund is greater than the unrefunded amount.")
	case uneven(amount, intent.Currency):
		return badRequest("invalid_amount", "The amount must be evenly divisible by 10.")
	}
	intent.refunded += amount
	o := s.add("re", intent.ID, amount, intent.Currency, form)
	s.emit("refund.created", o.ID, intent.ID)
	return answer(http.StatusOK, o)
}

// resolve ends a declined intent, and reports whether there was one.
func (s *Server) resolve(intentID, status string) bool {
	o := s.byID[intentID]
	if o == nil || o.Status != unpaid {
		return false
	}
	o.Status, o.LastError = status, nil
	return true
}

// locked serves a request that has no idempotency key and meets no fault.
func (s *Server) locked(serve func(*http.Request) reply) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := r.ParseForm(); err != nil { // before the lock, since it waits for the network
			badRequest("", err.Error()).send(w)
			return
		}
		s.mu.Lock()
		result := serve(r)
		s.mu.Unlock()
		result.send(w)
	}
}

func (s *Server) cancel(r *http.Request) reply {
	if !s.resolve(r.PathValue("id"), "canceled") {
		return badRequest("payment_intent_unexpected_state", "The PaymentIntent cannot be canceled.")
	}
	s.byID[r.PathValue("id")].CancelledAs = r.FormValue("cancellation_reason")
	return answer(http.StatusOK, s.byID[r.PathValue("id")])
}

func (s *Server) list(r *http.Request) reply {
	owner := cmp.Or(r.FormValue("customer"), r.FormValue("payment_intent"))
	since, _ := strconv.ParseInt(r.FormValue("created[gte]"), 10, 64) // with none, there is no bound
	owned := slices.DeleteFunc(slices.Clone(s.objects), func(o *object) bool {
		return (o.Intent != "") != (r.URL.Path == "/v1/refunds") || cmp.Or(owner, o.owner) != o.owner || o.Created < since
	})
	slices.Reverse(owned)
	return answer(http.StatusOK, map[string][]*object{"data": owned})
}

func (s *Server) retrieve(r *http.Request) reply {
	o := s.byID[r.PathValue("id")]
	if o == nil {
		return refusal(http.StatusNotFound, apiError{Type: invalidRequest, Code: "resource_missing", Message: "No such object."})
	}
	if o.Status == processing {
		o.Status = succeeded
	}
	return answer(http.StatusOK, o)
}
