package demo

import (
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hailring/hailring/client"
	"github.com/hailring/hailring/internal/tool/localcluster"
	"github.com/hailring/hailring/internal/tool/wan"
)

// proxy is a load balancer for the nodes, so the console outlives any of them. It
// serves the routes that kill and revive a node and cut the regions' link, which no node has.
type proxy struct {
	nodes []*localcluster.Node

	mu sync.Mutex
	// order lists the nodes by how long they have run, so that one still starting is asked last.
	order []*localcluster.Node
}

type process struct {
	HTTP    string `json:"http"`
	Running bool   `json:"running"`
}

type linkState struct {
	Cut bool `json:"cut"`
}

// listen takes the port on loopback, or a free one if that is taken.
func listen(port int) (net.Listener, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return net.Listen("tcp", "127.0.0.1:0")
	}
	return listener, nil
}

func newProxy(nodes []*localcluster.Node, cable *wan.Link) *http.Server {
	f := &proxy{nodes: nodes, order: slices.Clone(nodes)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /demo/nodes", f.list)
	mux.HandleFunc("POST /demo/nodes/{number}/kill", f.switchNode(f.kill))
	mux.HandleFunc("POST /demo/nodes/{number}/revive", f.switchNode(f.revive))
	if cable != nil {
		mux.HandleFunc("POST /demo/link/cut", switchLink(cable, cable.Cut))
		mux.HandleFunc("POST /demo/link/mend", switchLink(cable, cable.Mend))
	}
	mux.Handle("/", &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.Out.URL.Scheme, r.Out.URL.Host = "http", f.longestRunning().HTTP },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) {
			w.Header().Set("Retry-After", "1")
			refuse(w, http.StatusServiceUnavailable, "unavailable", "the node went away; send the request again")
		},
	})
	return &http.Server{Handler: sameOriginOnly(mux), ReadHeaderTimeout: 10 * time.Second}
}

// sameOriginOnly refuses cross-origin requests and DNS rebinding.
func sameOriginOnly(next http.Handler) http.Handler {
	origins := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Hailring-Demo", "1") // the console shows the demo's controls when it sees this
		switch host := (&url.URL{Host: r.Host}).Hostname(); {
		case !strings.EqualFold(host, "localhost") && !net.ParseIP(host).IsLoopback():
			refuse(w, http.StatusForbidden, "unknown_host", "the demo answers only to localhost and loopback addresses")
		case origins.Check(r) != nil:
			refuse(w, http.StatusForbidden, "cross_origin", "the demo takes no request from a web page of another origin")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func (f *proxy) longestRunning() *localcluster.Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.order[max(slices.IndexFunc(f.order, (*localcluster.Node).Running), 0)]
}

func (f *proxy) list(w http.ResponseWriter, _ *http.Request) {
	processes := make([]process, len(f.nodes))
	for i, node := range f.nodes {
		processes[i] = process{HTTP: node.HTTP, Running: node.Running()}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(processes)
}

func (f *proxy) switchNode(change func(*localcluster.Node) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		number, err := strconv.Atoi(r.PathValue("number"))
		if err != nil || number < 1 || number > len(f.nodes) {
			refuse(w, http.StatusNotFound, "unknown_node", "the demo's nodes are numbered from 1 to "+strconv.Itoa(len(f.nodes)))
			return
		}
		f.mu.Lock()
		err = change(f.nodes[number-1])
		f.mu.Unlock()
		if err != nil {
			refuse(w, http.StatusConflict, "wrong_state", err.Error())
			return
		}
		f.list(w, r)
	}
}

func (f *proxy) kill(node *localcluster.Node) error {
	if slices.ContainsFunc(f.nodes, func(other *localcluster.Node) bool { return other != node && !other.Running() }) {
		return errors.New("three nodes can spare one: revive the other first")
	}
	node.Kill()
	return nil
}

func (f *proxy) revive(node *localcluster.Node) error {
	if node.Running() {
		return nil
	}
	f.order = append(slices.DeleteFunc(f.order, func(other *localcluster.Node) bool { return other == node }), node)
	return node.Start()
}

func switchLink(cable *wan.Link, change func()) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		change()
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(linkState{Cut: cable.IsCut()})
	}
}

func refuse(w http.ResponseWriter, status int, code, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(client.Problem{Title: http.StatusText(status), Status: status, Code: code, Detail: detail})
}
