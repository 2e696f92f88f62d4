package console

import (
	"cmp"
	"slices"
	"time"

	"github.com/millrace/millrace/agent/internal/brokerview"
)

type groupRow struct {
	brokerview.Group
	TotalLag int64
	// Chart is nil for a group that is not sampled.
	Chart *chart
}

func (g groupRow) Badge() badge {
	if g.SinkState {
		return badge{quiet, "a sink's position"}
	}
	switch g.State {
	case "Stable":
		return badge{good, "stable"}
	case "PreparingRebalance", "CompletingRebalance":
		return badge{warning, "rebalancing"}
	case "Empty":
		return badge{quiet, "no members"}
	}
	return badge{quiet, g.State}
}

// topicList names a few of a group's topics.
type topicList struct {
	Names []string
	More  int
}

func (g groupRow) Topics() topicList {
	var names []string
	for _, o := range g.Offsets {
		if len(names) == 0 || names[len(names)-1] != o.Topic {
			names = append(names, o.Topic)
		}
	}
	const most = 3
	return topicList{names[:min(most, len(names))], max(0, len(names)-most)}
}

type groupsData struct {
	Query *query
	All   int
	Sort  string
	Rows  []groupRow
	Pager pager
}

func (c *Console) groupsPage(r *request, view *brokerview.View) (page, error) {
	d := groupsData{Query: r.query, All: len(view.Groups), Sort: r.query.choice("sort", "name", "lag")}
	for _, g := range view.Groups {
		if r.query.matches(g.Name) {
			d.Rows = append(d.Rows, groupRow{Group: g, TotalLag: g.Lag()})
		}
	}
	if d.Sort == "lag" {
		slices.SortStableFunc(d.Rows, func(a, b groupRow) int { return cmp.Compare(b.TotalLag, a.TotalLag) })
	}
	d.Rows, d.Pager = paged(r.query, "page", d.Rows)
	for i, row := range d.Rows {
		d.Rows[i].Chart = c.lagChart(row.Group, view.Time, recentSpan)
	}
	return page{title: groupsTab, body: d}, nil
}

// lagChart ends at the present lag, so that it agrees with the numbers beside it.
func (c *Console) lagChart(g brokerview.Group, now time.Time, span time.Duration) *chart {
	samples, room := c.lags.since(g.Name, now, span)
	if !room {
		return nil
	}
	return drawChart(append(samples, sampleOf(now, g.Lag())))
}

type groupData struct {
	groupRow
	Query        *query
	Range, Sort  string
	MaxSampled   int
	Rows         []offsetRow
	Pager        pager
	MemberRows   []memberRow
	MembersPager pager
	// WorstLag is the scale of the partitions' bars.
	WorstLag int64
}

type offsetRow struct {
	brokerview.Offset
	// Client is the owner's client id.
	Client string
}

type memberRow struct {
	brokerview.Member
	Partitions int
	Lag        int64
}

func (c *Console) groupPage(r *request, view *brokerview.View) (page, error) {
	name := r.query.required("name")
	at := slices.IndexFunc(view.Groups, func(g brokerview.Group) bool { return g.Name == name })
	if at < 0 {
		return page{}, notFound("There is no group %q.", name)
	}
	g := view.Groups[at]
	d := groupData{Query: r.query, Range: r.query.choice("range", "hour", "day"), MaxSampled: maxSampledGroups}
	span := map[string]time.Duration{"hour": recentSpan, "day": longSpan}[d.Range]
	d.groupRow = groupRow{g, g.Lag(), c.lagChart(g, view.Time, span)}
	members := map[string]int{}
	for i, m := range g.Members {
		members[m.ID], d.MemberRows = i, append(d.MemberRows, memberRow{Member: m, Lag: brokerview.Unknown})
	}
	for _, o := range g.Offsets {
		row := offsetRow{Offset: o}
		if i, owned := members[o.Owner]; owned {
			owner := &d.MemberRows[i]
			owner.Partitions++
			owner.Lag, row.Client = addKnown(owner.Lag, o.Lag), cmp.Or(owner.ClientID, owner.ID)
		}
		d.Rows, d.WorstLag = append(d.Rows, row), max(d.WorstLag, o.Lag)
	}
	if d.Sort = r.query.choice("sort", "name", "lag"); d.Sort == "lag" {
		slices.SortStableFunc(d.Rows, func(a, b offsetRow) int { return cmp.Compare(b.Lag, a.Lag) })
	}
	d.Rows, d.Pager = paged(r.query, "page", d.Rows)
	d.MemberRows, d.MembersPager = paged(r.query, "members_page", d.MemberRows)
	return page{title: name, body: d}, nil
}
