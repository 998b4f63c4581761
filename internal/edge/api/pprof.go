package api

import "net/http/pprof"

const pprofPath = "/debug/pprof/"

// addProfileRoutes leaves out pprof's cmdline, since flags may hold keys.
func (s *server) addProfileRoutes() {
	s.addPlain(route{pattern: "GET " + pprofPath, allow: operators}, pprof.Index)
	s.addPlain(route{pattern: "GET " + pprofPath + "profile", allow: operators}, pprof.Profile)
	s.addPlain(route{pattern: "GET " + pprofPath + "trace", allow: operators}, pprof.Trace)
}
