package partition

import "github.com/hailring/hailring/dispatch"

// Store is what the rules write to.
func (m *Machine) Store() dispatch.Store { return &m.draft }
