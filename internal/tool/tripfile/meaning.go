package tripfile

import (
	"regexp"
	"strings"
)

// meaning is the set of things that the words of a header say.
type meaning uint

const (
	pickupSide meaning = 1 << iota
	dropoffSide
	requested
	recorded // when the row was made: the request, unless a better column exists
	latitude
	longitude
	axisY
	axisX
	moment
	timePart // a piece of a time or a length of time, never a time
	filler
	unknown
)

var vocabulary = func() map[string]meaning {
	words := map[string]meaning{}
	for sense, list := range map[meaning]string{
		pickupSide:  "pickup pick picked pu start started starting origin orig from begin source src depart departure checkout o",
		dropoffSide: "dropoff drop dropped do end ended ending stop destination dest dst to finish finished arrival arrive completed delivery return d",
		requested:   "request requested req rq",
		recorded:    "created booked booking order ordered call",
		latitude:    "latitude lat",
		longitude:   "longitude long lon lng",
		axisY:       "y",
		axisX:       "x",
		moment:      "time date datetime timestamp ts dt at on when epoch unix",
		timePart:    "hour minute day weekday week month year duration wait waiting delay zone timezone",
		filler:      "up off trip ride station location loc point centroid gps of the utc local s ms",
	} {
		for word := range strings.FieldsSeq(list) {
			words[word] = sense
		}
	}
	return words
}()

var (
	camelHump = regexp.MustCompile(`(\p{Ll})(\p{Lu})|(\p{Lu})(\p{Lu}\p{Ll})`)
	// These are long enough to be trusted inside an unknown word, as in
	// "LPEPPICKUPDATETIME". "end" is not: it is also in "vendor".
	longKeywords = regexp.MustCompile(`pickup|dropoff|destination|latitude|longitude|datetime|timestamp`)
	zoneWords    = regexp.MustCompile(`(?i)location[\s_-]*id|zone|area`)
	letters      = regexp.MustCompile(`\pL+`)
	nameNoise    = regexp.MustCompile(`[\s_-]+`)
)

const maxHeaderBytes = 200

func meaningOf(header string) meaning {
	if len(header) > maxHeaderBytes {
		return unknown
	}
	spaced := strings.ToLower(camelHump.ReplaceAllString(header, "$1$3 $2$4"))
	var all meaning
	for _, word := range letters.FindAllString(longKeywords.ReplaceAllString(spaced, " $0 "), -1) {
		all |= meaningOfWord(word)
	}
	return all
}

// meaningOfWord also reads words run together, such as "starttime", provided
// that all of them are known. The longest first word wins.
func meaningOfWord(word string) meaning {
	suffix := make([]meaning, len(word)+1) // suffix[i] is what word[i:] means, or 0
	suffix[len(word)] = filler
	for start := len(word) - 1; start >= 0; start-- {
		for end := len(word); end > start && suffix[start] == 0; end-- {
			// Single letters would spell too much; they count only as in "olat" and "startx".
			strayLetter := end-start == 1 && len(word) > 1 && vocabulary[word[end:]]&(latitude|longitude) == 0 && !strings.Contains("xy", word[start:end])
			if sense := vocabulary[word[start:end]]; sense != 0 && suffix[end] != 0 && !strayLetter {
				suffix[start] = sense | suffix[end]
			}
		}
	}
	if suffix[0] == 0 {
		return unknown
	}
	return suffix[0]
}

func (m meaning) has(anyOf meaning) bool { return m&anyOf != 0 }

func (m meaning) side() meaning { return m & (pickupSide | dropoffSide) }

// isKnown reports whether a header could name something that a trip needs.
func (m meaning) isKnown() bool {
	return m.has(latitude|longitude|moment) || m.side() != 0
}

// timeRank says how well a header names the request time; 0 is not at all.
func (m meaning) timeRank() int {
	switch {
	case m.has(dropoffSide | timePart | latitude | longitude | axisX | axisY):
		return 0
	case !m.has(moment) && m.has(unknown|recorded):
		return 0
	case m.has(requested):
		return 4
	case m.has(pickupSide):
		return 3
	case m.has(recorded):
		return 2
	case m.has(moment) && !m.has(unknown):
		return 1
	}
	return 0
}

// namesZone reports whether a header is that of a zone's id, as "PULocationID" is.
func namesZone(header string, side meaning) bool {
	rest := meaningOf(zoneWords.ReplaceAllString(header, " "))
	return zoneWords.MatchString(header) && rest.side() == side && !rest.has(moment|latitude|longitude|axisX|axisY)
}

func sameName(a, b string) bool {
	a, b = nameNoise.ReplaceAllString(a, ""), nameNoise.ReplaceAllString(b, "")
	return a != "" && strings.EqualFold(a, b)
}
