package api

import "net/http"

// table is the mux, with every pattern's route. No handler can enter without an
// entry, so none escapes the guard or the test of the rules.
type table struct {
	mux    *http.ServeMux
	routes map[string]route
}

func newTable() table { return table{mux: http.NewServeMux(), routes: map[string]route{}} }

// HandleFunc is for huma. Others use add or addPlain.
func (t table) HandleFunc(pattern string, handle func(http.ResponseWriter, *http.Request)) {
	if _, described := t.routes[pattern]; !described {
		t.routes[pattern] = route{pattern: pattern}
	}
	t.mux.HandleFunc(pattern, handle)
}

func (t table) ServeHTTP(w http.ResponseWriter, r *http.Request) { t.mux.ServeHTTP(w, r) }

// find gives the route that will serve a request.
func (t table) find(r *http.Request) route {
	_, pattern := t.mux.Handler(r)
	return t.routes[pattern]
}
