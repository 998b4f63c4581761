package clustertest

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/node"
	"github.com/hailring/hailring/internal/test/testkit"
	"github.com/hailring/hailring/internal/test/testnode"
)

func TestConnectionsPastTheLimitAreRefused(t *testing.T) {
	t.Parallel()
	const limit, probe = 3, "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n"
	c := testnode.New(t, func(_ int, config *node.Config) { config.Limits.Connections = limit })
	c.Add()
	url := c.URLs()[0]

	var held []net.Conn
	for range limit {
		conn := sendRaw(t, url, probe)
		if held = append(held, conn); statusOn(t, conn) != http.StatusOK {
			t.Fatalf("connection %d is refused", len(held))
		}
	}
	status, header, body := fetch(t, url+"/healthz", "")
	if status != http.StatusServiceUnavailable || header.Get("Retry-After") == "" || !strings.Contains(body, `"too_many_connections"`) {
		t.Errorf("one too many gets %d %v %s", status, header, body)
	}

	testkit.Must(held[0].Write([]byte(probe)))(t)
	if got := statusOn(t, held[0]); got != http.StatusOK {
		t.Errorf("an open connection gets %d", got)
	}
	held[0].Close()
	testkit.Await(t, "a closed connection makes room", func() bool {
		status, _, _ := fetch(t, url+"/healthz", "")
		return status == http.StatusOK
	})
}
