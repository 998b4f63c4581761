package express

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// echo answers /hot with the body, and says which way the request came. It
// declines the body "decline", and holds the body "hold" until it is released.
type echo struct{ held, release chan struct{} }

func (echo) Match(_, path string) bool { return path == "/hot" }

func (e echo) Answer(_ context.Context, r *Request, reply *Reply) bool {
	if string(r.Body) == "hold" {
		e.held <- struct{}{}
		<-e.release
	}
	reply.AddHeader("Way", "express")
	reply.Body = append(reply.Body, r.Body...)
	return string(r.Body) != "decline"
}

func (e echo) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		w.WriteHeader(http.StatusRequestTimeout)
		return
	}
	if r.URL.Path == "/poll" {
		e.held <- struct{}{}
		<-r.Context().Done()
		e.held <- struct{}{}
	}
	w.Header().Set("Way", "ordinary")
	_, _ = w.Write(body)
}

type fixture struct {
	*Server
	echo
	address string
}

func start(t *testing.T, readTimeout, idleTimeout time.Duration) fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	e := echo{make(chan struct{}), make(chan struct{})}
	s := New(&http.Server{
		Handler: e, BaseContext: func(net.Listener) context.Context { return context.Background() },
		ReadTimeout: readTimeout, IdleTimeout: idleTimeout, WriteTimeout: time.Minute,
	}, e)
	served := make(chan error)
	go func() { served <- s.Serve(listener) }()
	t.Cleanup(func() {
		_ = s.Close()
		if err := <-served; !errors.Is(err, http.ErrServerClosed) {
			t.Error(err)
		}
	})
	return fixture{s, e, listener.Addr().String()}
}

type client struct {
	*testing.T
	socket net.Conn
	in     *bufio.Reader
}

// taken gives a connection that net/http has given up.
func (f fixture) taken(t *testing.T) client {
	socket, err := net.Dial("tcp", f.address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	_ = socket.SetDeadline(time.Now().Add(time.Minute))
	c := client{t, socket, bufio.NewReader(socket)}
	c.warm()
	return c
}

func (c client) warm() {
	c.Helper()
	for range hijackStreak {
		c.send(post("/hot", "warm"))
		if _, way, _ := c.receive(); way == "express" {
			return
		}
	}
	c.Fatal("the connection was not taken")
}

func post(path, body string, headers ...string) string {
	return fmt.Sprintf("POST %s HTTP/1.1\r\nHost: h\r\n%sContent-Length: %d\r\n\r\n%s", path, strings.Join(append(headers, ""), "\r\n"), len(body), body)
}

func (c client) send(text string) {
	if _, err := io.WriteString(c.socket, text); err != nil {
		c.Error(err)
	}
}

func (c client) receive() (status int, way, body string) {
	c.Helper()
	reply, err := http.ReadResponse(c.in, nil)
	if err != nil {
		c.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if err != nil {
		c.Fatal(err)
	}
	return reply.StatusCode, reply.Header.Get("Way"), string(text)
}

func (c client) want(wantStatus int, wantWay, wantBody string) {
	c.Helper()
	if status, way, body := c.receive(); status != wantStatus || way != wantWay || body != wantBody {
		c.Fatalf("got %d %s %.50q, want %d %s %.50q", status, way, body, wantStatus, wantWay, wantBody)
	}
}

func (c client) wantClosed() {
	c.Helper()
	if rest, err := io.ReadAll(c.in); err != nil || len(rest) > 0 {
		c.Errorf("got %q, %v; want the end", rest, err)
	}
}

const chunked = "POST /hot HTTP/1.1\r\nHost: h\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n1\r\nb\r\n0\r\n\r\n"

func TestWhatIsUnusualGoesToNetHTTPAndTheConnectionComesBack(t *testing.T) {
	c, large := start(t, time.Minute, time.Minute).taken(t), strings.Repeat("x", MaxBodyBytes+1)
	for request, body := range map[string]string{
		post("/other", "ab"):    "ab",
		post("/hot", "decline"): "decline",
		post("/hot", large):     large,
		chunked:                 "ab",
		post("/hot", "ab", "Cookie: "+large[:maxHeadBytes]):                            "ab",
		post("/hot", "ab", "Name: é"):                                                  "ab",
		strings.ReplaceAll(post("/hot", "ab"), "\r\n", "\n"):                           "ab",
		strings.Replace(post("/hot", "ab", "Connection: keep-alive"), "1.1", "1.0", 1): "ab",
	} {
		c.send(request)
		c.want(200, "ordinary", body)
		c.warm()
	}

	c.send(strings.TrimSuffix(post("/hot", "ab", "Expect: 100-continue"), "ab"))
	c.want(100, "", "")
	c.send("ab")
	c.want(200, "ordinary", "ab")
	c.warm()
	c.send(post("/hot", "ab", "Connection: close"))
	c.want(200, "ordinary", "ab")
	c.wantClosed()
}

func TestPipelinedRequestsAreAnsweredInOrderHoweverTheyAreCut(t *testing.T) {
	c, random := start(t, time.Minute, time.Minute).taken(t), rand.New(rand.NewPCG(1, 2))
	var stream strings.Builder
	bodies := make([]string, 1000)
	for i := range bodies {
		bodies[i] = strings.Repeat(fmt.Sprintf("%04d", i), random.IntN(1<<random.IntN(13)))
		switch random.IntN(20) {
		case 0:
			stream.WriteString(post("/other", bodies[i]))
		case 1:
			bodies[i] = "decline"
			stream.WriteString(post("/hot", "decline"))
		case 2:
			bodies[i] = "ab"
			stream.WriteString(chunked)
		case 3:
			stream.WriteString(post("/hot", bodies[i]) + "\r\n")
		default:
			stream.WriteString(post("/hot", bodies[i]))
		}
	}
	go func() {
		for rest := stream.String(); rest != ""; {
			n := min(1+random.IntN(1<<random.IntN(14)), len(rest))
			c.send(rest[:n])
			rest = rest[n:]
		}
	}()
	ways := map[string]int{}
	for i, want := range bodies {
		_, way, body := c.receive()
		if ways[way]++; body != want {
			t.Fatalf("reply %d is %.50q, want %.50q", i, body, want)
		}
	}
	if ways["express"] < len(bodies)/2 {
		t.Errorf("the ways were %v", ways)
	}
}

func TestALongPollEndsWhenItsClientLeaves(t *testing.T) {
	f := start(t, time.Minute, time.Minute)
	c := f.taken(t)
	c.send(post("/poll", ""))
	<-f.held
	c.socket.Close()
	<-f.held
}

func TestSlowAndIdleClientsAreDropped(t *testing.T) {
	t.Parallel()
	f := start(t, 2*time.Second, 2*time.Second)
	idle := f.taken(t)
	slowHead := f.taken(t)
	slowHead.send("POST /hot HTTP/1.1\r\n")
	slowBody := f.taken(t)
	slowBody.send(strings.TrimSuffix(post("/hot", "ab"), "b"))

	slowBody.want(http.StatusRequestTimeout, "", "")
	slowHead.wantClosed()
	idle.wantClosed()
}

func TestShutdownClosesIdleConnectionsAndWaitsForRequests(t *testing.T) {
	f := start(t, time.Minute, time.Hour)
	idle, busy := f.taken(t), f.taken(t)
	busy.send(post("/hot", "hold"))
	<-f.held
	stopped := make(chan error, 1)
	go func() { stopped <- f.Shutdown(t.Context()) }()
	idle.wantClosed()
	if len(stopped) > 0 {
		t.Error("Shutdown did not wait")
	}
	close(f.release)
	busy.want(200, "express", "hold")
	busy.wantClosed()
	if err := <-stopped; err != nil {
		t.Error(err)
	}
}

// Whatever parse takes, net/http must read in the same way.
func FuzzParse(f *testing.F) {
	for _, header := range []string{
		"authorization:  Bearer x ", "Origin: http://h\r\nSec-Fetch-Site: none\r\nX-Request-Id: 7", "Host: other", "Origin:\r\nOrigin: x",
		"Content-Length: 3", "Transfer-Encoding: chunked", "Transfer-Encoding : chunked", "A: b\r\n c", "A: b\nExpect: x", "Connection: Keep-Alive, close",
	} {
		f.Add(post("/a%20b?c=d", "ab", header))
	}
	f.Add("GET / HTTP/1.1\r\nHost: h\r\nContent-Length: +1\r\n\r\n")
	f.Fuzz(func(t *testing.T, text string) {
		size, complete := headSize([]byte(text))
		if !complete {
			return
		}
		var got Request
		bodyBytes, ok := got.parse(text[:size])
		// A path's escapes are for Routes to check.
		if !ok || strings.Count(got.Path, "%") != strings.Count(got.Path, "%20") {
			return
		}
		in := bufio.NewReader(strings.NewReader(text[:size]))
		r, err := http.ReadRequest(in)
		if err != nil || in.Buffered() > 0 || r.Close || r.ContentLength != int64(bodyBytes) || r.Header["Expect"] != nil {
			t.Fatalf("%q: net/http gives %+v, %v", text, r, err)
		}
		want := Request{
			Method: r.Method, Path: r.URL.EscapedPath(), Query: r.URL.RawQuery, Host: r.Host, Authorization: r.Header.Get("Authorization"),
			Origin: r.Header.Get("Origin"), SecFetchSite: r.Header.Get("Sec-Fetch-Site"), RequestID: r.Header.Get("X-Request-Id"),
		}
		if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
			t.Errorf("%q: got %q, want %q", text, got, want)
		}
	})
}
