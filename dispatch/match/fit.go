package match

// Fit places one trip in one car's plan, however far off the car is. The Assignment is
// valid if the outcome is Chosen, or TooEarly: the car need not set out yet.
func Fit(now int64, request Request, car Car, options Options) (Assignment, Outcome) {
	m := &matcher{Options: options, Round: Round{Now: now, Requests: []Request{request}, Cars: []Car{car}}}
	m.sortFleet()
	t := new(m.newTrip(0))
	if why := m.ineligibility(t, 0); why != "" {
		return Assignment{}, why
	}
	switch t.chosen = new(m.price(t, 0)); {
	case t.chosen.refusal != "":
		return Assignment{}, t.chosen.refusal
	case t.chosen.early:
		return m.assignment(t), TooEarly
	}
	return m.assignment(t), Chosen
}
