package api_test

import (
	"fmt"
	"strings"
	"testing"
)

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
