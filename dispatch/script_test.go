package dispatch_test

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/test/testkit"
)

var rewrite = flag.Bool("rewrite", false, "replace the expected output in testdata with what the rules do now")

// TestScripts runs testdata/*.txt. An unindented line is a command or a comment,
// and the indented lines under a command are its expected output:
//
//	book TRIP RIDER [key=KEY|none kind= seats= requires= in=DURATION ready=DURATION]
//	match TRIP DRIVER [at=P,D version=]   a round that pairs them, at these places in a busy plan
//	accept|decline|arrive|start|complete|fail TRIP DRIVER [offer= token=]
//	assign TRIP DRIVER [at=P,D token=]    an operator's choice; "again" then gives its verdict
//	hail TRIP DRIVER [key= seats=]
//	cancel TRIP rider|operator|DRIVER [reason=]
//	offline|online DRIVER [vehicle=]
//	vehicle ID seats= [tags=]
//	enter DRIVER AIRPORT, leave DRIVER    a sighting
//	wait DURATION                         then a round that checks every deadline
//	delay ID, resume ID                   hold back, or let through, messages to ID
//	again LABEL                           a late copy of the command with as=LABEL
//	history TRIP
//
// Output is the refusal, if any, then each message delivered, then each trip,
// driver and queue that looks different to a client.
func TestScripts(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			want := testkit.Must(os.ReadFile(path))(t)
			got := runScript(t, string(want))
			if *rewrite {
				if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			} else if got != string(want) {
				t.Errorf("the output differs; run with -rewrite and review the diff. Got:\n%s", got)
			}
		})
	}
}

type script struct {
	*world
	out     strings.Builder
	delayed map[string]bool
	shown   map[string]string
	copies  map[string]func()
}

func runScript(t *testing.T, text string) string {
	s := &script{world: newWorld(t), delayed: map[string]bool{}, shown: map[string]string{}, copies: map[string]func(){}}
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, " ") {
			continue
		}
		s.out.WriteString(line)
		if words := strings.Fields(line); len(words) > 0 && words[0] != "#" {
			s.run(words)
			s.settle()
			s.showChanges()
		}
	}
	return s.out.String()
}

func (s *script) printf(format string, args ...any) { fmt.Fprintf(&s.out, "    "+format+"\n", args...) }

func optionsIn(words []string) map[string]string {
	options := map[string]string{}
	for _, word := range words {
		if name, value, ok := strings.Cut(word, "="); ok {
			options[name] = value
		}
	}
	return options
}

func (s *script) run(words []string) {
	verb, subject, options := words[0], words[1], optionsIn(words)
	propose := func(at string, c dispatch.Command) {
		s.copies[options["as"]] = func() { s.report(s.boardIfAsked(at, c)) }
		s.copies[options["as"]]()
	}
	switch verb {
	case "book":
		propose(words[2], dispatch.Command{Book: s.book(subject, words[2], options)})
	case "match":
		round := s.round(subject, words[2])
		if pickup, dropoff, ok := strings.Cut(options["at"], ","); ok {
			version := s.number(cmp.Or(options["version"], fmt.Sprint(s.driver(words[2]).PlanVersion)))
			round.Round.Pairings[0].Slot = dispatch.Slot{PlanVersion: uint64(version), Pickup: s.number(pickup), Dropoff: s.number(dropoff)}
		}
		propose(subject, round)
	case "assign":
		propose(subject, dispatch.Command{Assign: s.assign(subject, words[2], options)})
	case "hail":
		book := s.book(subject, "", options)
		propose(words[2], dispatch.Command{Hail: &dispatch.Hail{DriverID: words[2], Book: *book}})
	case "offline", "online":
		propose(subject, dispatch.Command{Shift: &dispatch.Shift{DriverID: subject, Offline: verb == "offline", VehicleID: options["vehicle"], Token: s.token(), Call: s.token()}})
	case "vehicle":
		propose(subject, dispatch.Command{Register: s.register(subject, options)})
	case "enter":
		propose(subject, s.sighting(subject, words[2]))
	case "leave":
		propose(subject, s.sighting(subject, ""))
	case "wait":
		s.now += s.milliseconds(subject)
		for _, id := range s.ids() {
			s.apply(id, s.round(id, ""))
		}
	case "delay", "resume":
		s.delayed[subject] = verb == "delay"
	case "again":
		s.copies[subject]()
	case "history":
		trip := s.trip(subject)
		for _, c := range trip.History {
			line := fmt.Sprintf("+%gs %s by=%s driver=%s reason=%s", float64(c.At-trip.CreatedAt)/1000, c.Status, c.By, c.DriverID, c.Reason)
			s.printf("%s", strings.Join(slices.DeleteFunc(strings.Fields(line), func(f string) bool { return strings.HasSuffix(f, "=") }), " "))
		}
	default:
		propose(subject, dispatch.Command{Act: s.act(dispatch.Action(verb), subject, words[2], options)})
	}
}

func (s *script) book(tripID, riderID string, options map[string]string) *dispatch.Book {
	request := dispatch.Request{
		RiderID: riderID, Kind: dispatch.Kind(cmp.Or(options["kind"], "ride")),
		Seats: s.number(cmp.Or(options["seats"], "1")), Requires: strings.Fields(options["requires"]),
	}
	if in := options["in"]; in != "" {
		request.PickupAt = s.now + s.milliseconds(in)
	}
	if ready := options["ready"]; ready != "" {
		request.ReadyAt = s.now + s.milliseconds(ready)
	}
	key := cmp.Or(options["key"], "key of "+tripID)
	if key == "none" {
		key = tripID
	}
	return &dispatch.Book{TripID: tripID, Key: key, Request: request, Call: s.token(), MaxOpenRides: 1}
}

func (s *script) act(action dispatch.Action, tripID, who string, options map[string]string) *dispatch.Act {
	a := &dispatch.Act{
		TripID: tripID, Action: action, By: dispatch.Party(who), OfferID: options["offer"], Reason: options["reason"],
		Token: s.token(), Call: s.token(), Booked: s.booked(tripID),
	}
	if a.By != dispatch.ByRider && a.By != dispatch.ByOperator {
		a.By, a.DriverID = dispatch.ByDriver, who
	}
	if token := options["token"]; token != "" {
		a.Token = dispatch.Token(s.number(token))
	}
	return a
}

func (s *script) number(text string) int { return testkit.Must(strconv.Atoi(text))(s.t) }

func (s *script) milliseconds(text string) int64 {
	return testkit.Must(time.ParseDuration(text))(s.t).Milliseconds()
}

func (s *script) report(r dispatch.Result) {
	switch {
	case r.Refusal != nil:
		s.printf("refused, %s: %s", r.Refusal.Code, r.Refusal.Detail)
	case r.TripID != "":
		s.printf("ok, %s", r.TripID)
	case r.Trip != nil || r.Driver != nil:
		s.printf("ok")
	}
}

var messageNames = []string{"", "Create", "Hold", "Held", "Refused", "Progress", "Release", "Withdraw", "Close", "Enqueue", "Dequeue", "Claim", "Verdict", "Unclaim", "Refit", "Other"}

func (s *script) settle() {
	var log []string
	for {
		i := slices.IndexFunc(s.inFlight, func(e envelope) bool { return !s.delayed[e.to] })
		if i < 0 {
			break
		}
		e := s.deliver(i)
		log = append(log, messageNames[min(int(e.Type), len(messageNames)-1)]+" -> "+e.to)
	}
	if log != nil {
		s.printf("%s", strings.Join(log, ", "))
	}
}

func (s *script) showChanges() {
	for _, id := range s.ids() {
		var line string
		if t := s.trip(id); t != nil {
			line = strings.TrimSpace(fmt.Sprintf("v%d %s %s", t.Version, t.Status, t.DriverID))
		}
		if d := s.driver(id); d != nil {
			line = string(d.Status())
			if offer := d.Offer(); offer != nil {
				line += " " + offer.ID
			}
			for _, stop := range d.Stops() {
				line += fmt.Sprintf(", %s %s", stop.Type, stop.TripID)
			}
		}
		line += s.showVehicle(id)
		if queue := s.queue(id); len(queue) > 0 || strings.HasPrefix(s.shown[id], "queue") {
			line = fmt.Sprint("queue ", queue)
		}
		if line != s.shown[id] {
			s.shown[id] = line
			s.printf("%s: %s", id, line)
		}
	}
}
