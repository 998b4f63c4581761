package fare

// Ends gives the first and the last of the fixes that Meter believes, if there are two.
func Ends(fixes []Fix) (first, last Fix, ok bool) {
	track := withoutSpikes(withoutMisdated(usable(fixes)))
	if len(track) < 2 {
		return first, last, false
	}
	return track[0], track[len(track)-1], true
}
