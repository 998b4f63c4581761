package settings

import (
	"regexp"
	"strings"

	"github.com/hailring/hailring/internal/base/fault"
)

const maxTextBytes = 1024

// tileURL is strict about the origin, which goes into the console's security policy.
var tileURL = regexp.MustCompile(`^((?i:https?)://[A-Za-z0-9.-]+(?::\d{1,5})?)/\S*$`)

// TileOrigin is the scheme, host and port of TileURL, or empty.
func (v Values) TileOrigin() string {
	if match := tileURL.FindStringSubmatch(v.TileURL); match != nil {
		return match[1]
	}
	return ""
}

func setText(field, value *string, name string) error {
	if value == nil {
		return nil
	}
	if len(*value) > maxTextBytes {
		return fault.New(fault.Invalid, "invalid_field", "%s must be at most %d bytes, not %d", name, maxTextBytes, len(*value))
	}
	*field = strings.TrimSpace(*value)
	return nil
}

func setTileURL(field, value *string) error {
	if err := setText(field, value, "tile_url"); err != nil || *field == "" {
		return err
	}
	usable := tileURL.MatchString(*field)
	for _, part := range []string{"{z}", "{x}", "{y}"} {
		usable = usable && strings.Contains(*field, part)
	}
	if others := strings.NewReplacer("{z}", "", "{x}", "", "{y}", "").Replace(*field); !usable || strings.ContainsAny(others, "{}") {
		return fault.New(fault.Invalid, "invalid_field",
			"tile_url must be empty, or like https://tiles.example.com/{z}/{x}/{y}.png, with those three placeholders and no other")
	}
	return nil
}
