package api

import (
	"fmt"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

var errCrossOrigin = newProblem(http.StatusForbidden, "cross_origin",
	"a node with no secret takes no request from a web page of another origin; serve the page and the API from one origin")

// checkOrigin keeps web pages from driving a node that has no secret through a
// browser on its machine. ownHost is the host that the node was told to listen on.
func checkOrigin(c credentials, ownHost string, public bool) *problem {
	// A site that points its own name at 127.0.0.1 is same-origin to the browser.
	if name := (&url.URL{Host: c.host}).Hostname(); !isLoopbackName(name) && !strings.EqualFold(name, ownHost) {
		return newProblem(http.StatusForbidden, "unknown_host", fmt.Sprintf(
			"a node with no secret answers to localhost and loopback addresses, not to %.100q; to use another name, start it with --secret-file", name))
	}
	switch _, originHost, _ := strings.Cut(c.origin, "://"); {
	case public: // a link may lead here: it changes nothing, and the other page cannot read the reply
		return nil
	case c.origin != "" && !strings.EqualFold(originHost, c.host),
		c.secFetchSite != "" && c.secFetchSite != "same-origin" && c.secFetchSite != "none":
		return errCrossOrigin
	}
	return nil
}

// isLoopbackName asks no resolver, since the answer would be the site's to give.
// No browser leaves the name out.
func isLoopbackName(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), ".")
	if name == "" || name == "localhost" || strings.HasSuffix(name, ".localhost") {
		return true
	}
	ip, err := netip.ParseAddr(name)
	return err == nil && ip.IsLoopback()
}
