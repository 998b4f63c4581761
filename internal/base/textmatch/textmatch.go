// Package textmatch matches names against what a person types while on the phone: the
// beginnings of words in any order, with no regard to case, accents or punctuation.
package textmatch

import (
	"math/bits"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Folded is a text's words in lower case and without accents, with one space between them.
type Folded string

// Unicode does not decompose these letters.
var plainLetters = map[rune]string{'ß': "ss", 'ø': "o", 'æ': "ae", 'œ': "oe", 'ł': "l", 'đ': "d", 'ı': "i", 'ς': "σ"}

// Fold prepares a name or a query for matching.
func Fold(text string) Folded {
	var folded strings.Builder
	folded.Grow(len(text))
	var gap bool
	for _, r := range norm.NFD.String(text) {
		switch r = unicode.ToLower(r); {
		case unicode.Is(unicode.Mn, r), r == '\'', r == '’':
		case !unicode.IsLetter(r) && !unicode.IsNumber(r) && !unicode.IsMark(r):
			gap = folded.Len() > 0
		default:
			if gap {
				folded.WriteByte(' ')
			}
			if gap = false; r > unicode.MaxASCII && plainLetters[r] != "" {
				folded.WriteString(plainLetters[r])
			} else {
				folded.WriteRune(r)
			}
		}
	}
	return Folded(folded.String())
}

// What it costs for a word of a query to be taken as a word of a name.
const (
	same        = 0
	untyped     = 1 // a word of the name that the query lacks
	begins      = 2
	abbreviates = 4
	within      = 8
	unlike      = 1 << 20
)

// Cost is 0 for a name that is the query, and higher for a looser match. It is not ok if
// some word of the query is not in the name, or the query has none. Two numbers cannot be
// the same word of the name, since the first of "5 5th av" is a house.
func (query Folded) Cost(name Folded) (cost int, ok bool) {
	if query == "" {
		return 0, false
	}
	var numbers int
	var numbered uint64 // the words of the name that they match
	for typed := range strings.SplitSeq(string(query), " ") {
		least, bit := unlike, uint64(1)
		for word := range strings.SplitSeq(string(name), " ") {
			c := wordCost(typed, word)
			if c != unlike && isDigit(typed[0]) {
				numbered |= bit
			}
			least, bit = min(least, c), bits.RotateLeft64(bit, 1)
		}
		if isDigit(typed[0]) {
			numbers++
		}
		if cost += least; least == unlike || bits.OnesCount64(numbered) < numbers {
			return 0, false
		}
	}
	return cost + untyped*max(strings.Count(string(name), " ")-strings.Count(string(query), " "), 0), true
}

func wordCost(typed, word string) int {
	rest, begun := strings.CutPrefix(word, typed)
	switch {
	case begun && rest == "":
		return same
	case begun && isDigit(typed[len(typed)-1]) && isDigit(rest[0]):
		return within // 4 is a good match for 4th, and a poor one for 42nd
	case begun:
		return begins
	case isDigit(typed[0]):
		return unlike
	case isAbbreviation(typed, word):
		return abbreviates
	case len(typed) > 2 && strings.Contains(word, typed): // in a compound, or a script with no spaces
		return within
	}
	return unlike
}

func isDigit(b byte) bool { return b >= '0' && b <= '9' }

// isAbbreviation holds for such as rd and blvd, which keep a word's ends and drop letters between.
func isAbbreviation(typed, word string) bool {
	if len(typed) > 4 || len(word) <= len(typed) || typed[0] != word[0] || typed[len(typed)-1] != word[len(word)-1] {
		return false
	}
	for _, r := range typed {
		var found bool
		if _, word, found = strings.Cut(word, string(r)); !found {
			return false
		}
	}
	return true
}
