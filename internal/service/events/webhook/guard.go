package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"code.dny.dev/ssrf"

	"github.com/hailring/hailring/internal/base/dialer"
	"github.com/hailring/hailring/internal/base/fault"
)

const (
	// lookupTimeout leaves a registration time to finish.
	lookupTimeout = 2 * time.Second
	dialTimeout   = 5 * time.Second
)

var (
	// Loopback is what --dev allows.
	Loopback = []netip.Prefix{netip.MustParsePrefix("127.0.0.0/8"), netip.MustParsePrefix("::1/128")}

	// public refuses IANA's special-purpose ranges, and Azure's host agent, which lies outside them.
	public = ssrf.New(ssrf.WithDeniedV4Prefixes(netip.MustParsePrefix("168.63.129.16/32")))
	// numericHost matches 127.1, 0x7f000001 and the like, which some resolvers take for addresses.
	numericHost = regexp.MustCompile(`(?i)(^|\.)(\d+|0x[0-9a-f]*)\.?$`)

	errNotPublic = errors.New("is not a public address, and --webhook-allow does not list it")
)

// Resolver looks up a name, as net.Resolver's LookupNetIP does.
type Resolver = func(ctx context.Context, network, host string) ([]netip.Addr, error)

// Guard keeps webhooks away from the networks that only the node can reach.
type Guard struct {
	// Allowed are ranges that may be called although they are not public.
	Allowed []netip.Prefix
	// Resolve and Dial are the real network if nil.
	Resolve Resolver
	Dial    dialer.Func
}

// ParseRanges reads the values of --webhook-allow.
func ParseRanges(texts []string) (ranges []netip.Prefix, err error) {
	for _, text := range texts {
		prefix, err := netip.ParsePrefix(text)
		if ip, notOne := netip.ParseAddr(text); notOne == nil {
			prefix, err = ip.Prefix(ip.BitLen())
		}
		if err != nil || prefix.Addr().Is4In6() {
			return nil, fmt.Errorf("--webhook-allow takes addresses or ranges such as 10.1.0.0/16, not %q", text)
		}
		ranges = append(ranges, prefix)
	}
	return ranges, nil
}

// CheckURL refuses a URL that could not be called. A name that does not resolve yet
// passes, since every connection is checked again.
func (g Guard) CheckURL(ctx context.Context, text string) error {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		return fault.InvalidField("url must be an absolute http or https URL")
	}
	if port, err := strconv.ParseUint(cmp.Or(u.Port(), "1"), 10, 16); err != nil || port == 0 {
		return fault.InvalidField("url must have a port from 1 to 65535")
	}
	if u.User != nil || u.Fragment != "" || strings.Contains(text, " ") {
		return fault.InvalidField("url must have no user, password, fragment or space")
	}
	if _, err := netip.ParseAddr(u.Hostname()); err != nil && numericHost.MatchString(u.Hostname()) {
		return fault.InvalidField("url must have a name, or an address in its usual form")
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if _, err := g.addresses(ctx, u.Hostname()); errors.Is(err, errNotPublic) {
		return fault.New(fault.Invalid, "address_not_allowed", "url cannot be called: %v", err)
	}
	return nil
}

// dial connects to the very addresses that it has checked, so a name cannot change in between.
func (g Guard) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	ips, err := g.addresses(ctx, host)
	if g.Dial == nil {
		g.Dial = new(net.Dialer).DialContext
	}
	for _, ip := range ips {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		conn, failure := g.Dial(ctx, network, net.JoinHostPort(ip.String(), port))
		if cancel(); failure == nil {
			return conn, nil
		}
		err = cmp.Or(err, failure)
	}
	return nil, err
}

// addresses gives those of a host's that may be called, or an error if there is none.
func (g Guard) addresses(ctx context.Context, host string) (allowed []netip.Addr, err error) {
	if g.Resolve == nil {
		g.Resolve = net.DefaultResolver.LookupNetIP
	}
	var ips []netip.Addr
	if ip, notOne := netip.ParseAddr(host); notOne == nil {
		ips = []netip.Addr{ip}
	} else if ips, err = g.Resolve(ctx, "ip", host); len(ips) == 0 {
		return nil, cmp.Or(err, fmt.Errorf("%s has no address", host))
	}
	for _, ip := range ips {
		ip = ip.Unmap()
		if public.SafeAddr(ip) == nil || slices.ContainsFunc(g.Allowed, func(p netip.Prefix) bool { return p.Contains(ip) }) {
			allowed = append(allowed, ip)
		}
	}
	if allowed == nil {
		return nil, fmt.Errorf("%s %w", ips[0].Unmap(), errNotPublic)
	}
	return allowed, nil
}
