package dispatch

// Version is a cluster's version: which commands, records and messages its nodes
// may use. Followers run the rules again and skip fields that they do not know,
// so nothing of a version is proposed until every node can do it.
type Version uint8

// The versions. A command or catalog that names none is of Version1.
const (
	Version1 Version = 1
	Version2 Version = 2
	Version3 Version = 3
	// Newest is the last one that this build can do.
	Newest = Version3
)
