package textmatch

import "testing"

func TestNamesAreRankedAsTheyWouldBeMeant(t *testing.T) {
	for _, c := range []struct {
		query     string
		bestFirst []string
		not       string
	}{
		{"w 4 st", []string{"West 4th Street", "West 42nd Street"}, "West 14th Street"},
		{"PARK AVE.", []string{"Park Avenue", "Park Avenue South", "Parkside Avenue"}, "Park Row"},
		{"sao joao", []string{"São João", "Rua de São João"}, "Rua de São Bento"},
		{"hauptstrasse", []string{"Hauptstraße", "Alte Hauptstraße"}, "Hauptweg"},
		{"queens blvd", []string{"Queens Boulevard"}, "Queens Road"},
		{"st johns rd", []string{"St. John’s Road"}, "St. John's Wood"},
		{"lokka", []string{"Løkka", "Grünerløkka"}, ""},
		{"長安", []string{"長安街", "東長安街"}, "王府井"},
		{"5 5th av", []string{"5 5th Avenue"}, "5th Avenue"},
		{"12 w 125th", nil, "West 125th Street"},
		{" - ", nil, "-"},
	} {
		last := -1
		for _, name := range c.bestFirst {
			cost, ok := Fold(c.query).Cost(Fold(name))
			if !ok || cost <= last {
				t.Errorf("%q for %q: cost %d after %d, and ok is %v", c.query, name, cost, last, ok)
			}
			last = cost
		}
		if _, ok := Fold(c.query).Cost(Fold(c.not)); ok {
			t.Errorf("%q matches %q", c.query, c.not)
		}
	}
}
