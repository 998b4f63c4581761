package placement

import (
	"context"
	"log/slog"
	"slices"

	"github.com/hailring/hailring/dispatch"
	"github.com/hailring/hailring/internal/cluster/catalog"
	"github.com/hailring/hailring/membership"
)

// upgrade raises the cluster's version to the newest that all its nodes support.
func (p *Placer) upgrade(ctx context.Context, view *catalog.View, members []membership.Member) {
	if version := commonVersion(view.Members, members); version > view.ClusterVersion() {
		p.change(ctx, catalog.Change{Upgrade: &catalog.Upgrade{To: version, Checked: view.Version}}, "cluster upgraded", slog.Int("version", int(version)))
	}
}

// commonVersion counts a node that is down as the oldest, since any build may start on its disk.
func commonVersion(nodes []string, members []membership.Member) dispatch.Version {
	version := dispatch.Newest
	for _, id := range nodes {
		i := slices.IndexFunc(members, func(m membership.Member) bool { return m.ID == id && m.Alive })
		if i < 0 {
			return dispatch.Version1
		}
		version = min(version, newestOf(members[i]))
	}
	return version
}

func newestOf(m membership.Member) dispatch.Version {
	return max(dispatch.Version1, dispatch.Version(m.Newest))
}
