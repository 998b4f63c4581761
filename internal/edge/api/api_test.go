package api_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/base/fault"
	"github.com/hailring/hailring/internal/base/settings"
	"github.com/hailring/hailring/internal/edge/api"
)

// faultyNode belongs to no cluster, and fails in ways that a real node cannot be made to.
type faultyNode struct {
	api.Cluster
	status func(context.Context) error
}

func (n faultyNode) Status(ctx context.Context) (client.Cluster, error) {
	return client.Cluster{}, n.status(ctx)
}

func (faultyNode) Settings() settings.Values { return settings.Values{} }

func (faultyNode) Ready() error {
	return fault.New(fault.Unavailable, "not_founded", "run hailring init")
}

func serve(t *testing.T, status func(context.Context) error) (server *httptest.Server, log *bytes.Buffer) {
	log = new(bytes.Buffer)
	server = httptest.NewServer(api.New(api.Config{
		Cluster:  faultyNode{status: status},
		Services: func() *api.Services { return nil },
		Version:  "1.2.3",
		Log:      slog.New(slog.NewTextHandler(log, nil)),
	}))
	t.Cleanup(server.Close)
	return server, log
}

func TestANodeOutsideAClusterSaysWhatToDo(t *testing.T) {
	server, _ := serve(t, func(context.Context) error { return nil })
	refused := curl(t, server.URL, "GET /v1/trips", "")
	refused.wantProblem(t, 503, "not_founded", "hailring init")
	if got := refused.header.Get("Retry-After"); got != "1" {
		t.Errorf("Retry-After = %q", got)
	}
	curl(t, server.URL, "GET /v1/cluster", "").want(t, 200, `"nodes":[]`, `"partitions":[]`, `"problems":[]`)
	curl(t, server.URL, "GET /healthz", "").want(t, 200, `{"status":"ok"}`)
	curl(t, server.URL, "GET /", "").want(t, 200, "<title>Hailring</title>")
}

func TestAnInternalFailureGoesToTheLogOnly(t *testing.T) {
	for name, fail := range map[string]func(context.Context) error{
		"error": func(context.Context) error { return errors.New("secret path") },
		"panic": func(context.Context) error { panic("secret path") },
	} {
		server, log := serve(t, fail)
		reply := curl(t, server.URL, "GET /v1/cluster", "")
		reply.wantProblem(t, 500, "internal", "log")
		server.Close()
		if strings.Contains(reply.body, "secret") || !strings.Contains(log.String(), "secret path") {
			t.Errorf("%s: the reply is %s and the log %s", name, reply.body, log)
		}
	}
}

func TestARequestThatHangsAnswers503(t *testing.T) {
	t.Parallel()
	server, _ := serve(t, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
	curl(t, server.URL, "GET /v1/cluster", "").wantProblem(t, 503, "unavailable", "safe to send again")
}

func TestOpenAPIListsEveryRoute(t *testing.T) {
	server, _ := serve(t, nil)
	var document struct {
		OpenAPI    string
		Paths      map[string]map[string]json.RawMessage
		Components struct {
			Schemas map[string]struct{ Properties map[string]json.RawMessage }
		}
	}
	if err := json.Unmarshal([]byte(curl(t, server.URL, "GET /openapi.json", "").body), &document); err != nil {
		t.Fatal(err)
	}
	var routes []string
	for path, operations := range document.Paths {
		for method := range operations {
			routes = append(routes, strings.ToUpper(method)+" "+path)
		}
	}
	var want []string
	for pattern := range api.Rules() {
		if strings.Contains(pattern, " /v1/") || pattern == "GET /healthz" || pattern == "GET /readyz" {
			want = append(want, pattern)
		}
	}
	slices.Sort(routes)
	if slices.Sort(want); document.OpenAPI != "3.1.0" || !slices.Equal(routes, want) {
		t.Errorf("OpenAPI %s lists %q", document.OpenAPI, routes)
	}

	schemas := document.Components.Schemas
	for _, tc := range []struct {
		part json.RawMessage
		want string
	}{
		{document.Paths["/v1/locations"]["post"], `schemas/Batch"`},
		{document.Paths["/v1/drivers/{id}/location"]["post"], `schemas/Fix"`},
		{document.Paths["/v1/trips"]["post"], `"202"`},
		{document.Paths["/v1/trips"]["post"], `"application/problem+json"`},
		{schemas["Driver"].Properties["offer"], `"null"`},
		{schemas["Trip"].Properties["driver_id"], `"null"`},
		{schemas["Problem"].Properties["code"], `"string"`},
	} {
		if !bytes.Contains(tc.part, []byte(tc.want)) {
			t.Errorf("%s lacks %s", tc.part, tc.want)
		}
	}
}

func TestABodyThatDoesNotArriveWholeIsRefused(t *testing.T) {
	t.Parallel()
	server, _ := serve(t, nil)
	const head, chunked = "POST /v1/trips HTTP/1.1\r\nHost: localhost\r\n", "Transfer-Encoding: chunked\r\n\r\n"
	for _, tc := range []struct {
		rest         string
		status       int
		code, detail string
	}{
		{"Content-Length: 20\r\n\r\n{", 408, "slow_request", "5s"},
		{chunked + "no size\r\n", 400, "malformed_request", "broke off"},
		{fmt.Sprintf("%s%x\r\n%s\r\n0\r\n\r\n", chunked, 1<<20+1, strings.Repeat(" ", 1<<20+1)), 413, "too_large", "1048576"},
	} {
		conn := connect(t, server.URL)
		got, _ := conn.ask(head + tc.rest)
		got.wantProblem(t, tc.status, tc.code, tc.detail)
		conn.socket.Close()
	}
}
