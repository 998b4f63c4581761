package api

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/goccy/go-json/jsontext"

	"github.com/hailring/hailring/internal/ops/admission"
)

// The limits that the server itself must enforce on slow or wordy clients.
const (
	// ReadTimeout is for a whole request, uploads aside.
	ReadTimeout = 10 * time.Second
	// WriteTimeout is for a reply, on top of any time that its route may wait.
	WriteTimeout = 30 * time.Second
	// MaxHeaderBytes is for the URL and the headers together.
	MaxHeaderBytes = 64 << 10
)

// maxNesting is for bodies that are decoded into a tree. Heartbeats skip what they do not know.
const maxNesting = 32

var refusalOf = [admission.Verdicts]*problem{
	admission.Overloaded: newProblem(http.StatusServiceUnavailable, "overloaded",
		"this node has too many requests of this kind; send it again later, or to another node"),
	admission.RateLimited: newProblem(http.StatusTooManyRequests, "rate_limited",
		"this token's subject is over its limit of requests a second; send it again later"),
	admission.TooManyPolls: newProblem(http.StatusTooManyRequests, "too_many_polls",
		fmt.Sprintf("this token's subject has %d long-polls open already", admission.PollsPerPerson)),
}

// class says whose room a request takes.
func (r route) class(rawQuery string) admission.Class {
	switch r.id {
	case "heartbeat":
		return admission.Position
	case "heartbeats":
		return admission.Batch
	case "nearby", "locate", "listTrips", "listLedger", "getBalances":
		return admission.Query
	case "metrics":
		return admission.Control
	case "getTrip":
		return pollIfGiven(rawQuery, "after_version")
	case "listEvents":
		return pollIfGiven(rawQuery, "wait_s")
	}
	if r.allow.isPublic() || len(r.allow) <= len(operators) || r.tag == "Cluster" {
		return admission.Control
	}
	return admission.Trip
}

func pollIfGiven(rawQuery, parameter string) admission.Class {
	query, _ := url.ParseQuery(rawQuery) // the handler refuses a bad one
	if strings.Trim(query.Get(parameter), "0.") != "" {
		return admission.Poll
	}
	return admission.Trip
}

// isTransfer says that a route streams a file, under limits of its own.
func (r route) isTransfer() bool {
	return r.id == "putFences" || r.id == "getFences" || r.id == "restore"
}

func bodyTooLarge(limit int64) *problem {
	return newProblem(http.StatusRequestEntityTooLarge, "too_large", fmt.Sprintf("the body is too large: the limit is %d bytes", limit))
}

// checkNesting leaves all other faults to the decoder.
func checkNesting(data []byte) error {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) <= maxNesting {
		return nil
	}
	for in := jsontext.NewDecoder(bytes.NewBuffer(data)); in.StackDepth() <= maxNesting; {
		if _, err := in.ReadToken(); err != nil {
			return nil //nolint:nilerr // the end, or a fault that the decoder will word
		}
	}
	return fmt.Errorf("is nested more than %d levels deep", maxNesting)
}
