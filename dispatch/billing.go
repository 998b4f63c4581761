package dispatch

// bill sets the Fare of a trip that has just ended, if there is anything to pay.
func (s *step) bill(t *Trip) {
	t.Fare = nil
}
