package client

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"time"
)

// Problem is a refusal by the server: an RFC 9457 problem document.
type Problem struct {
	Title  string `json:"title" doc:"The name of the HTTP status."`
	Status int    `json:"status" doc:"The HTTP status."`
	Code   string `json:"code" example:"invalid_field" doc:"A stable name for the kind of refusal."`
	Detail string `json:"detail" doc:"The cause, for people. It names the field at fault."`
	Region string `json:"region,omitempty" doc:"The region that must serve the request, if it is another."`
	// RetryAfter is the reply's Retry-After header, or 0.
	RetryAfter time.Duration `json:"-"`
}

func (p *Problem) Error() string { return fmt.Sprintf("%s (%d %s)", p.Detail, p.Status, p.Code) }

// Temporary reports whether sending the same request again may succeed.
func (p *Problem) Temporary() bool {
	switch p.Status {
	case http.StatusRequestTimeout, http.StatusMisdirectedRequest, http.StatusTooManyRequests,
		http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	}
	return false
}

// problemFrom also describes error pages that are not Hailring's, such as a proxy's.
func problemFrom(response *http.Response, body []byte) *Problem {
	var p Problem
	if json.Unmarshal(body, &p) != nil || p.Code == "" {
		p = Problem{
			Title:  http.StatusText(response.StatusCode),
			Code:   "unexpected_reply",
			Detail: fmt.Sprintf("the server answered %.100q", body),
		}
	}
	p.Status = response.StatusCode
	after := response.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 31); err == nil {
		p.RetryAfter = time.Duration(seconds) * time.Second
	} else if at, err := http.ParseTime(after); err == nil {
		p.RetryAfter = min(max(time.Until(at), 0), 24*time.Hour)
	}
	return &p
}
