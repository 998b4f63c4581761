package match

// bidder is one row of a sparse assignment problem.
type bidder struct {
	bids    []bid
	leftOut int64 // the cost of getting nothing
}

type bid struct {
	item int
	cost int64
}

// cheapestAssignment gives each bidder an item of its own, or -1, at the least
// total cost. It is the Hungarian method by shortest augmenting paths, which
// reads only the bids that a newcomer's arrival disturbs. Being left out is an
// item too, numbered after the real ones, that only its bidder wants.
func cheapestAssignment(bidders []bidder, items int) []int {
	s := solver{bidders: bidders, items: items, slots: make([]slot, items+len(bidders)), won: make([]bid, len(bidders))}
	for i := range bidders {
		s.admit(i)
	}
	result := make([]int, len(bidders))
	for i, won := range s.won {
		if result[i] = won.item; won.item >= items {
			result[i] = -1
		}
	}
	return result
}

// solver keeps every admitted bidder on an item whose cost plus price is its least.
type solver struct {
	bidders []bidder
	items   int
	slots   []slot // by item
	won     []bid  // by bidder
	queue   frontier
	search  int // counts from 1
}

type slot struct {
	price int64
	owned bool
	owner int

	// The best path to the item in the search that last reached it.
	search   int
	distance int64
	bidder   int
	cost     int64
}

func (s *solver) admit(newcomer int) {
	s.search++
	s.queue = s.queue[:0]
	s.relax(newcomer, 0)
	var passed []int
	// The newcomer's left-out item is never owned, so the queue cannot become empty.
	next := s.queue.pop()
	for ; s.slots[next.item].owned; next = s.queue.pop() {
		if slot := &s.slots[next.item]; next.cost == slot.distance {
			passed = append(passed, next.item)
			s.relax(slot.owner, slot.distance-s.won[slot.owner].cost-slot.price)
		}
	}
	for _, item := range passed {
		s.slots[item].price += next.cost - s.slots[item].distance
	}
	for item := next.item; ; {
		slot := &s.slots[item]
		slot.owned, slot.owner = true, slot.bidder
		item, s.won[slot.bidder] = s.won[slot.bidder].item, bid{item, slot.cost}
		if slot.bidder == newcomer {
			return
		}
	}
}

func (s *solver) relax(bidder int, base int64) {
	offer := func(b bid) {
		slot := &s.slots[b.item]
		if distance := base + b.cost + slot.price; slot.search != s.search || distance < slot.distance {
			slot.search, slot.distance, slot.bidder, slot.cost = s.search, distance, bidder, b.cost
			s.queue.push(bid{b.item, distance})
		}
	}
	for _, b := range s.bidders[bidder].bids {
		offer(b)
	}
	offer(bid{s.items + bidder, s.bidders[bidder].leftOut})
}

// frontier is a binary heap of items by distance. The solver spends its time
// here, and container/heap would allocate for every entry.
type frontier []bid

func (f *frontier) push(b bid) {
	h := append(*f, b)
	i := len(h) - 1
	for ; i > 0 && h[(i-1)/2].cost > b.cost; i = (i - 1) / 2 {
		h[i] = h[(i-1)/2]
	}
	h[i], *f = b, h
}

func (f *frontier) pop() bid {
	h, size := *f, len(*f)-1
	first, last, i := h[0], h[size], 0
	for child := 1; child < size; i, child = child, 2*child+1 {
		if child+1 < size && h[child+1].cost < h[child].cost {
			child++
		}
		if h[child].cost >= last.cost {
			break
		}
		h[i] = h[child]
	}
	h[i], *f = last, h[:size]
	return first
}
