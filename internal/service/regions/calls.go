package regions

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hailring/hailring/internal/base/auth"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/wire"
)

const (
	// PeerPath is where regions call each other. It is no part of the API.
	PeerPath = "/peer/"
	// MaxCallBytes bounds a call between regions, and its reply.
	MaxCallBytes = 32 << 20
	// callerHeader has the caller's region and cluster. No web page of another origin can set it.
	callerHeader = "Hailring-Region"
	callTimeout  = 4 * time.Second
	// signatureLife allows for clocks that differ.
	signatureLife = 10 * time.Minute
)

// peerCall is one kind of call between regions. Every kind is safe to repeat.
type peerCall[Req, Reply any] struct{ name string }

type outcome[Reply any] struct {
	Reply   Reply        `cbor:"1,keyasint"`
	Refusal *fault.Error `cbor:"2,keyasint,omitempty"`
}

type peerHandler func(ctx context.Context, from string, request []byte) ([]byte, error)

func (c peerCall[Req, Reply]) serve(s *Service, serve func(ctx context.Context, from string, request Req) (Reply, error)) {
	s.handlers[c.name] = func(ctx context.Context, from string, data []byte) ([]byte, error) {
		request, err := wire.Unmarshal[Req](data)
		if err != nil {
			return nil, err
		}
		reply, err := serve(ctx, from, request)
		return wire.Marshal(outcome[Reply]{Reply: reply}), err
	}
}

// to calls any node of a region. Its errors name the region.
func (c peerCall[Req, Reply]) to(ctx context.Context, s *Service, region string, request Req) (Reply, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	reply, err := c.over(ctx, s, s.Transport(region), &url.URL{}, request)
	if refusal, ok := errors.AsType[*fault.Error](err); err != nil && (!ok || refusal.Code != UnreachableCode) {
		err = Unreachable(region, err.Error())
	}
	return reply, err
}

// over gives a *fault.Error if the node answered with a refusal.
func (c peerCall[Req, Reply]) over(ctx context.Context, s *Service, transport http.RoundTripper, node *url.URL, request Req) (none Reply, _ error) {
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, node.String()+PeerPath+c.name, bytes.NewReader(wire.Marshal(request)))
	if err != nil {
		return none, err
	}
	if err := s.sign(r); err != nil {
		return none, err
	}
	response, err := transport.RoundTrip(r)
	if err != nil {
		return none, err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(io.LimitReader(response.Body, MaxCallBytes))
	if err != nil {
		return none, err
	}
	if response.StatusCode != http.StatusOK {
		return none, fmt.Errorf("it answered %s", http.StatusText(response.StatusCode))
	}
	result, err := wire.Unmarshal[outcome[Reply]](data)
	if result.Refusal != nil {
		return none, result.Refusal
	}
	return result.Reply, err
}

// sign uses a token under the regions' own key, which opens no route of the API.
func (s *Service) sign(r *http.Request) error {
	view := s.config.Cache.View()
	caller := view.OwnRegion + " " + view.Cluster
	r.Header.Set(callerHeader, caller)
	r.Header["Idempotency-Key"] = nil // is not sent, and lets net/http retry on a stale connection
	if s.verifier == nil {
		return nil
	}
	token, err := auth.Sign(s.config.Keys[0], auth.Caller{Role: auth.Backend, Subject: caller}, time.Now().Add(signatureLife))
	r.Header.Set("Authorization", "Bearer "+token)
	return err
}

// ServePeer answers a call from another region.
func (s *Service) ServePeer(w http.ResponseWriter, r *http.Request) {
	reply, err := s.answer(r)
	if err != nil {
		refusal, ok := errors.AsType[*fault.Error](err)
		if !ok {
			s.config.Log.Debug("a call from another region failed", "call", r.URL.Path, "error", err)
			refusal = fault.New(fault.Unavailable, "unavailable", "its node could not serve the call")
		}
		reply = wire.Marshal(outcome[*struct{}]{Refusal: refusal})
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	_, _ = w.Write(reply) // the caller may have gone
}

func (s *Service) answer(r *http.Request) ([]byte, error) {
	name := strings.TrimPrefix(r.URL.Path, PeerPath)
	from, err := s.admit(r, name == helloCall.name)
	if err != nil {
		return nil, err
	}
	serve := s.handlers[name]
	if serve == nil {
		return nil, fault.New(fault.NotFound, "unknown_route", "it runs an older Hailring, which lacks the call %.40q", name)
	}
	data, err := io.ReadAll(io.LimitReader(r.Body, MaxCallBytes))
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(r.Context(), callTimeout)
	defer cancel()
	return serve(ctx, from, data)
}

// admit names the region that calls. Only a probe may come from one that is not listed.
func (s *Service) admit(r *http.Request, probing bool) (string, error) {
	refuse := func(format string, args ...any) (string, error) {
		return "", fault.New(fault.Conflict, "region_refused", format, args...)
	}
	caller := r.Header.Get(callerHeader)
	if s.verifier != nil {
		signed, err := s.verifier.Verify(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), time.Now())
		if err != nil || signed.Subject != caller {
			return refuse("it does not accept this region's signature: regions must share their secret, and agree on the time")
		}
	}
	region, cluster, _ := strings.Cut(caller, " ")
	l := s.federation().link(region)
	switch {
	case region == "" || l == nil && !probing:
		return refuse("it has not been told of region %.100q", region)
	case l == nil:
		return region, nil
	}
	if known := l.survey().greeting.Cluster; known != "" && known != cluster {
		return refuse("it knows region %q as cluster %s, not %.40s: PUT /v1/regions/%[1]s there with this cluster's urls", region, known, cluster)
	}
	return region, nil
}

// Promptly makes a call that a local trip or request is waiting for. It gives the region
// BorderWait to answer, and fails at once if that has lately not been enough.
func Promptly[Reply any](ctx context.Context, s *Service, region string, call func(context.Context) (Reply, error)) (none Reply, _ error) {
	l := s.federation().link(region)
	if l != nil && l.survey().slow {
		return none, Unreachable(region, tooSlow)
	}
	limited, cancel := context.WithTimeout(ctx, BorderWait)
	defer cancel()
	reply, err := call(limited)
	if l != nil && err != nil && limited.Err() != nil && ctx.Err() == nil {
		l.markSlow()
	}
	return reply, err
}
