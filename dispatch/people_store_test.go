package dispatch_test

import "github.com/hailring/hailring/dispatch"

// noPeople is the dispatch.PeopleStore of tests in which nobody has a profile. The rules
// about people are tested on the real store, in package partition.
type noPeople struct{ dispatch.PeopleStore }

func (noPeople) Profile(dispatch.Person) *dispatch.Profile { return nil }
func (noPeople) Erased(dispatch.Person) int64              { return 0 }
