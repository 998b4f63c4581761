package audit

import (
	"fmt"
	"strings"
	"testing"

	"github.com/hailring/hailring/client"
)

func TestEachFaultOfAWebhookIsFound(t *testing.T) {
	one, two := Delivery{"t.1", "a", true}, Delivery{"t.2", "b", true}
	for want, deliveries := range map[string][]Delivery{
		"":                   {one, two, one, two},
		"never reached":      {one},
		"overtook":           {two, one, two},
		"no valid signature": {one, {"t.2", "b", false}},
		"t.2 came as a":      {one, {"t.2", "a", true}},
		"t.2 came as c":      {one, two, {"t.2", "c", true}},
		"not in the feed":    {one, two, {"t.3", "c", true}},
	} {
		h := &History{Webhook: "w", Deliveries: deliveries, Events: []client.Event{{ID: "t.1", Subject: "t"}, {ID: "t.2", Subject: "t"}}}
		var got string
		checkDeliveries(index(h), func(format string, args ...any) { got += fmt.Sprintf(format, args...) })
		if !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
