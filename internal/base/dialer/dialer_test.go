package dialer

import "testing"

func TestOnlyLoopbackGetsASource(t *testing.T) {
	for _, c := range []struct{ own, peer, want string }{
		{"127.0.0.5:7070", "127.0.0.6:7070", "127.0.0.5:0"},
		{"127.0.0.5:7070", "192.0.2.1:7070", ""},
		{"127.0.0.5:7070", "[::1]:7070", ""},
		{"127.0.0.5:7070", "peer:7070", ""},
		{"0.0.0.0:7070", "127.0.0.6:7070", ""},
		{"192.0.2.1:7070", "192.0.2.2:7070", ""},
	} {
		got := ""
		if source := From(c.own, c.peer).LocalAddr; source != nil {
			got = source.String()
		}
		if got != c.want {
			t.Errorf("from %s to %s: the source is %q, want %q", c.own, c.peer, got, c.want)
		}
	}
}
