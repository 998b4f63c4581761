package settings

import (
	"regexp"
	"strings"

	"github.com/hailring/hailring/internal/base/fault"
)

// tileURL is strict about the origin, which goes into the console's security policy.
var tileURL = regexp.MustCompile(`^((?i:https?)://[A-Za-z0-9.-]+(?::\d{1,5})?)/\S*$`)

// TileOrigin is the scheme, host and port of TileURL, or empty.
func (v Values) TileOrigin() string {
	if match := tileURL.FindStringSubmatch(v.TileURL); match != nil {
		return match[1]
	}
	return ""
}

func checkTileURL(url string) error {
	usable := tileURL.MatchString(url)
	for _, part := range []string{"{z}", "{x}", "{y}"} {
		usable = usable && strings.Contains(url, part)
	}
	if others := strings.NewReplacer("{z}", "", "{x}", "", "{y}", "").Replace(url); url != "" && (!usable || strings.ContainsAny(others, "{}")) {
		return fault.InvalidField("tile_url must be empty, or like https://tiles.example.com/{z}/{x}/{y}.png, with those three placeholders and no other")
	}
	return nil
}
