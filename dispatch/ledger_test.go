package dispatch_test

import "github.com/hailring/hailring/dispatch/fare"

func (s *store) Post(p fare.Posting) { s.postings = append(s.postings, p) }
