package webhook

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/hailring/hailring/internal/test/testkit"
)

// fakeNetwork resolves every name to its answers, and notes each dial. It opens no socket.
type fakeNetwork struct{ answers, dialled []string }

var errFakeDial = errors.New("not dialled")

func (n *fakeNetwork) guard(allowed ...netip.Prefix) Guard {
	return Guard{
		Allowed: allowed,
		Resolve: func(context.Context, string, string) (ips []netip.Addr, _ error) {
			for _, answer := range n.answers {
				ips = append(ips, netip.MustParseAddr(answer))
			}
			return ips, nil
		},
		Dial: func(_ context.Context, _, address string) (net.Conn, error) {
			n.dialled = append(n.dialled, address)
			return nil, errFakeDial
		},
	}
}

func TestAddressesThatAreNotPublicAreRefusedTwice(t *testing.T) {
	for _, ip := range strings.Fields(`127.0.0.1 127.9.9.9 0.0.0.0 10.0.0.1 172.31.255.255 192.168.1.1 169.254.169.254 100.100.100.200
		168.63.129.16 224.0.0.1 255.255.255.255 ::1 :: fe80::1 fe80::1%eth0 fd00:ec2::254 fec0::1 ff02::1 ::ffff:10.0.0.1 ::ffff:7f00:1 ::10.0.0.1
		64:ff9b::a00:1 2002:a00:1:: 2001::1`) {
		n := &fakeNetwork{answers: []string{ip}}
		for _, host := range []string{ip, "name.example"} {
			address := net.JoinHostPort(host, "443")
			if err := n.guard().CheckURL(t.Context(), "https://"+strings.ReplaceAll(address, "%", "%25")); err == nil || !strings.Contains(err.Error(), "--webhook-allow") {
				t.Errorf("registering %s at %s: %v", host, ip, err)
			}
			if _, err := n.guard().dial(t.Context(), "tcp", address); !errors.Is(err, errNotPublic) || n.dialled != nil {
				t.Errorf("connecting to %s at %s: %v, after dialling %v", host, ip, err, n.dialled)
			}
		}
	}
}

func TestOnlyCheckedAddressesAreDialled(t *testing.T) {
	n := &fakeNetwork{answers: []string{"10.2.0.1", "::ffff:10.1.0.1", "127.0.0.1", "::ffff:93.184.216.34", "2606:2800::1", "fd00::1", "fd00::2"}}
	g := n.guard(testkit.Must(ParseRanges([]string{"10.1.0.0/16", "fd00::2"}))(t)...)
	if err := g.CheckURL(t.Context(), "https://name.example/hook?key=1"); err != nil {
		t.Error(err)
	}
	want := []string{"10.1.0.1:443", "93.184.216.34:443", "[2606:2800::1]:443", "[fd00::2]:443"}
	if _, err := g.dial(t.Context(), "tcp", "name.example:443"); !errors.Is(err, errFakeDial) || !slices.Equal(n.dialled, want) {
		t.Errorf("dialled %v, want %v: %v", n.dialled, want, err)
	}
}

func TestMalformedURLsAndRangesAreRefused(t *testing.T) {
	g := (&fakeNetwork{answers: []string{"93.184.216.34"}}).guard()
	for _, url := range []string{
		"", "name.example", "ftp://name.example", "https://", "https://:80", "https://me:pw@name.example", "https://name.example:0", "https://name.example:65536",
		"https://name.example/#a", "https://name.example/?a b", "http://2130706433", "http://127.1", "http://0x7F000001", "http://0177.0.0.1", "http://127.0.0.1.",
	} {
		if g.CheckURL(t.Context(), url) == nil {
			t.Errorf("%q is taken", url)
		}
	}
	for _, text := range []string{"", "private", "10.0.0.0/33", "::ffff:10.0.0.0/104"} {
		if _, err := ParseRanges([]string{text}); err == nil {
			t.Errorf("%q is taken", text)
		}
	}
}
