package metrics

import "github.com/hailring/hailring/internal/service/people"

func (p page) people(s people.Stats) {
	p.gauge("standings", "Records of suspension, revocation or erasure that this node keeps in memory.", float64(s.Standings))
	p.gauge("standings_age_seconds", "How long ago this node last read them from partition 0's leader.", s.Age.Seconds())
	p.gauge("suspensions", "Suspensions in force, as this node knows them.", float64(s.Suspended))
	p.counter("token_revocations_total", "Revocations made at this node.", s.Revocations)
	p.counter("revoked_tokens_refused_total", "Requests that came with a revoked token.", s.RevokedSeen)
	p.counter("vehicles_freed_total", "Vehicles freed because their drivers were silent for vehicle_idle_s.", s.VehiclesFreed)
}
