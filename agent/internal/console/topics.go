package console

import (
	"cmp"
	"slices"

	"github.com/millrace/millrace/agent/internal/brokerview"
)

type topicRow struct {
	brokerview.Topic
	health
	Copies  int
	Leaders []int32
	// Offsets is an upper bound of the records: markers of transactions, and what is compacted away, count too.
	Offsets, Bytes int64
}

func describeTopic(t brokerview.Topic) topicRow {
	row := topicRow{Topic: t, Offsets: brokerview.Unknown, Bytes: brokerview.Unknown}
	for _, p := range t.Partitions {
		row.add(p)
		row.Copies = max(row.Copies, len(p.Replicas))
		row.Offsets, row.Bytes = addKnown(row.Offsets, partitionRow{p}.Offsets()), addKnown(row.Bytes, p.Bytes())
		if p.Leader != brokerview.Unknown && !slices.Contains(row.Leaders, p.Leader) {
			row.Leaders = append(row.Leaders, p.Leader)
		}
	}
	slices.Sort(row.Leaders)
	return row
}

type partitionRow struct{ brokerview.Partition }

func (p partitionRow) Offsets() int64 {
	if p.Start == brokerview.Unknown || p.End == brokerview.Unknown {
		return brokerview.Unknown
	}
	return max(0, p.End-p.Start)
}

func (p partitionRow) Badge() badge {
	var h health
	h.add(p.Partition)
	return h.Badge()
}

type topicsData struct {
	Query   *query
	Cluster clusterSummary
	Sort    string
	Rows    []topicRow
	Pager   pager
}

func topicsPage(r *request, view *brokerview.View) (page, error) {
	d := topicsData{Query: r.query, Cluster: summarize(view), Sort: r.query.choice("sort", "state", "size")}
	for _, t := range view.Topics {
		if r.query.matches(t.Name) {
			d.Rows = append(d.Rows, describeTopic(t))
		}
	}
	slices.SortStableFunc(d.Rows, func(a, b topicRow) int {
		if d.Sort == "size" {
			return cmp.Compare(b.Bytes, a.Bytes)
		}
		return cmp.Or(cmp.Compare(severity(b.Badge().Tone), severity(a.Badge().Tone)), falseFirst(a.Internal, b.Internal))
	})
	d.Rows, d.Pager = paged(r.query, "page", d.Rows)
	return page{title: topicsTab, body: d}, nil
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}

type topicData struct {
	topicRow
	Rows         []partitionRow
	Pager        pager
	Readers      []reader
	ReadersPager pager
	Configs      []config
	ConfigsError error
}

// reader is a group, and its lag in one topic.
type reader struct {
	Group string
	Lag   int64
}

func findTopic(view *brokerview.View, name string) (*brokerview.Topic, error) {
	if t := view.Topic(name); t != nil {
		return t, nil
	}
	return nil, notFound("There is no topic %q.", name)
}

func (c *Console) topicPage(r *request, view *brokerview.View) (page, error) {
	t, err := findTopic(view, r.query.required("name"))
	if err != nil {
		return page{}, err
	}
	d := topicData{topicRow: describeTopic(*t)}
	for _, p := range t.Partitions {
		d.Rows = append(d.Rows, partitionRow{p})
	}
	slices.SortStableFunc(d.Rows, func(a, b partitionRow) int { return cmp.Compare(severity(b.Badge().Tone), severity(a.Badge().Tone)) })
	d.Rows, d.Pager = paged(r.query, "page", d.Rows)
	d.Readers, d.ReadersPager = paged(r.query, "groups_page", readersOf(view, t.Name))
	d.Configs, d.ConfigsError = c.topicConfigs(r, t.Name)
	return page{title: t.Name, body: d}, nil
}

func readersOf(view *brokerview.View, topic string) (readers []reader) {
	for _, g := range view.Groups {
		lag, reads := int64(brokerview.Unknown), false
		for _, o := range g.Offsets {
			if o.Topic == topic {
				lag, reads = addKnown(lag, o.Lag), true
			}
		}
		if reads {
			readers = append(readers, reader{g.Name, lag})
		}
	}
	return readers
}
