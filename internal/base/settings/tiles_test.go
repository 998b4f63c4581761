package settings

import (
	"strings"
	"testing"
)

func TestTileURL(t *testing.T) {
	for url, origin := range map[string]string{
		"": "",
		" https://tiles.example.com/{z}/{x}/{y}.png?key=1\n": "https://tiles.example.com",
		"HTTP://127.0.0.1:81/{z}/{y}/{x}":                    "HTTP://127.0.0.1:81",
	} {
		if got, err := Defaults().With(Patch{TileURL: &url}); err != nil || got.TileOrigin() != origin || got.TileURL != strings.TrimSpace(url) {
			t.Errorf("%q gave %q at %q, %v", url, got.TileURL, got.TileOrigin(), err)
		}
	}
	for _, url := range []string{
		"tiles.example.com/{z}/{x}/{y}.png",
		"https://tiles.example.com/{z}/{x}.png",
		"https://{s}.example.com/{z}/{x}/{y}.png",
		"https://tiles.example.com/{z}/{x}/{y}{r}.png",
		"https://example.com;script-src/{z}/{x}/{y}",
		"https://*/{z}/{x}/{y}",
	} {
		if _, err := Defaults().With(Patch{TileURL: &url}); err == nil || !strings.Contains(err.Error(), "tile_url") {
			t.Errorf("%q gave %v", url, err)
		}
	}
}
